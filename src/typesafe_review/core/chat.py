"""Reads OpenAI and Anthropic chat shapes. Errors name the place and never quote the text."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from .transcript import Item, Message, Tool, ToolCall, ToolResult

_CALL_ITEMS = ("function_call", "custom_tool_call")  # the Responses API lists each call by itself
_ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", *_CALL_ITEMS), "assistant"),
    **dict.fromkeys(
        ("tool", "function", "function_call_output", "custom_tool_call_output"), "tool"
    ),
}
_TEXT_PARTS = frozenset({"text", "input_text", "output_text"})
_TEXT_KEYS = frozenset(
    {"type", "text", "annotations", "citations", "cache_control", "meta", "id", "index"}
)
_THOUGHTS = frozenset({"thinking", "redacted_thinking", "reasoning"})
# Tools that the provider runs by itself. What they found need not appear in the messages.
_PROVIDER_TOOL = re.compile(r"search|fetch|retrieval|url_context|code_|mcp")


def as_text(value: object) -> str:
    """Text as it is; anything else as JSON."""
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, default=_jsonable, skipkeys=True)


def _jsonable(value: object) -> object:
    plain = _plain(value)
    return dict(plain) if isinstance(plain, Mapping) else str(value)


def _plain(value: Any) -> Any:
    """The SDKs' own message objects, which apps append to their lists, as dicts."""
    return value.model_dump() if hasattr(value, "model_dump") else value


def _object(value: Any) -> Mapping[str, Any]:
    if type(value) is dict or isinstance(value := _plain(value), Mapping):
        return value
    raise ValueError(f"expected an object, not {type(value).__name__}")


def _listed(values: Any, what: str) -> list[Any]:
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise ValueError(f"'{what}' must be a list, not {type(values).__name__}.")
    return list(values)


def role_of(message: Any) -> str | None:
    """A message's role as "system", "user", "assistant" or "tool"; None if it has no such role."""
    if not isinstance(message := _plain(message), Mapping):
        return None
    return _ROLES.get(str(message.get("role") or message.get("type")).strip().lower())


class Chat:
    """The parts of a `State`, gathered message by message."""

    def __init__(self) -> None:
        self.reply = ""
        self.calls: list[ToolCall] = []
        self.instructions: list[str] = []
        self.transcript: list[Item] = []
        self.tools: list[Tool] = []
        self.documents: list[str] = []
        self.hidden = False
        self._names: dict[str, str] = {}

    def add_tool(self, raw: Any) -> None:
        raw = _object(raw)
        kind = str(raw.get("type") or "function")
        spec = _object(raw.get("function") or raw.get("custom") or raw)
        name = spec.get("name")
        if _PROVIDER_TOOL.search(kind if name or "type" in raw else " ".join(map(str, raw))):
            self.hidden = True
        elif isinstance(name, str) and name.strip():
            schema = _object(spec.get("parameters") or spec.get("input_schema") or {})
            self.tools.append(Tool(name, as_text(spec.get("description") or ""), schema))
        elif kind == "function":
            raise ValueError("a tool needs a 'name'")

    def add_message(self, raw: Any) -> None:
        raw = _object(raw)
        role = role_of(raw)
        _require_content(raw)
        if role == "system":
            self.add_instructions(raw.get("content"))
        elif role == "tool":
            self._add_result(raw)
        elif role == "user":
            if text := self._text(raw.get("content")):
                self.transcript.append(Message("user", text))
        elif role == "assistant":
            text, calls = self.read_assistant(raw)
            self.transcript += [Message("assistant", text), *calls] if text else calls
        elif "role" in raw or "type" not in raw:
            raise ValueError("'role' must be system, developer, user, assistant or tool")
        elif raw["type"] not in _THOUGHTS:
            self.hidden = True

    def add_instructions(self, content: Any) -> None:
        if (text := self._text(content)) and text not in self.instructions:
            self.instructions.append(text)

    def read_assistant(self, raw: Mapping[str, Any]) -> tuple[str, list[ToolCall]]:
        _require_content(raw)
        calls = [self._call(call) for call in _listed(raw.get("tool_calls") or (), "tool_calls")]
        if raw.get("function_call"):
            calls.append(self._call(raw["function_call"]))
        if raw.get("type") in _CALL_ITEMS:
            calls.append(self._call(raw))
        self.hidden |= bool(raw.get("annotations"))
        spoken = _object(raw.get("audio") or {}).get("transcript")
        text = self._text(raw.get("content") or raw.get("refusal") or spoken, calls)
        return text, list(dict.fromkeys(calls))

    def _call(self, raw: Any) -> ToolCall:
        raw = _object(raw)
        spec = _object(raw.get("function") or raw.get("custom") or raw)
        if not isinstance(name := spec.get("name"), str):
            raise ValueError("a tool call needs a 'name'")
        id = str(raw.get("call_id") or raw.get("id") or "")
        self._names[id] = name
        arguments = spec.get("arguments") or spec.get("input") or spec.get("args") or "{}"
        return ToolCall(name, as_text(arguments), id)

    def _add_result(self, raw: Mapping[str, Any]) -> None:
        id = str(raw.get("tool_call_id") or raw.get("tool_use_id") or raw.get("call_id") or "")
        content = raw.get("content", raw.get("output"))
        text = self._text(content) if _is_parts(content) else as_text(content)
        name = str(raw.get("name") or self._names.get(id, ""))
        failed = raw.get("is_error") is True or raw.get("status") == "error"
        self.transcript.append(ToolResult(name, text, id, failed))

    def _text(self, content: Any, calls: list[ToolCall] | None = None) -> str:
        """The text of some content. Its other parts go where they belong."""
        if content is None or isinstance(content, str):
            return content or ""
        pieces: list[str] = []
        for part in [content] if isinstance(content, Mapping) else _listed(content, "content"):
            text = part if isinstance(part, str) else self._part(_object(part), calls)
            if text:
                # Parts are either slices of one text or separate paragraphs.
                if pieces and _paragraph_break(pieces[-1], text):
                    pieces.append("\n")
                pieces.append(text)
        return "".join(pieces)

    def _part(self, part: Mapping[str, Any], calls: list[ToolCall] | None) -> str:
        kind = str(part.get("type") or "text")
        if kind in _TEXT_PARTS or kind == "refusal":
            self.hidden |= bool(part.get("annotations"))
            if not isinstance(text := part.get("text", part.get("refusal")), str):
                raise ValueError("a text part needs a 'text' string")
            return text
        if kind == "message":
            return self._text(part.get("content"), calls)
        if kind in ("tool_use", "tool_call", *_CALL_ITEMS) and calls is not None:
            calls.append(self._call(part))
        elif kind == "tool_result":
            self._add_result(part)
        elif kind == "search_result":
            self.documents.append(as_text(part))
        elif kind == "document" and _object(part.get("source")).get("type") in ("text", "content"):
            self.documents.append(as_text(part["source"].get("data") or part["source"]))
        elif kind not in _THOUGHTS:
            self.hidden = True
        return ""


def _require_content(message: Mapping[str, Any]) -> None:
    """Another vendor's message must not pass for an empty one."""
    if "content" not in message and "role" in message and message.keys() & {"parts", "text"}:
        raise ValueError("a message holds its text in 'content'")


def _paragraph_break(before: str, after: str) -> bool:
    return (before[-1] in ".!?" and after[0].isupper()) or before[-1] + after[0] == "}{"


def _is_parts(content: object) -> bool:
    """Whether a tool's content is chat parts, and not a list that the tool returned."""
    return content is None or (
        isinstance(content, list)
        and any(
            isinstance(part, Mapping)
            and (
                _is_text_part(part)
                or str(part.get("type")) in ("image_url", "input_image", "input_file")
                or (part.get("type") in ("image", "document", "search_result") and "source" in part)
            )
            for part in map(_plain, content)
        )
    )


def _is_text_part(part: Mapping[str, Any]) -> bool:
    return str(part.get("type")) in _TEXT_PARTS and "text" in part and part.keys() <= _TEXT_KEYS


def message_in(value: Any) -> Any:
    """The assistant message that `value` is, or that a whole API response holds; else None."""
    if not isinstance(value := _plain(value), Mapping):
        return None
    if value.get("object") == "chat.completion" and value.get("choices"):
        return _object(value["choices"][0]).get("message")
    if value.get("object") == "response":
        return {"role": "assistant", "content": value.get("output")}
    return value if role_of(value) == "assistant" else None


def _pop_reply(messages: list[Any]) -> Any:
    """Take the last assistant message, and drop what follows it."""
    while messages and role_of(messages[-1]) != "assistant":
        messages.pop()
    if not messages:
        raise ValueError("Nothing to review: there is no 'reply' and no assistant message.")
    items = [_object(messages.pop())]
    # A call that is an item by itself belongs with the calls and the text just before it.
    while (
        items[-1].get("type") in _CALL_ITEMS and messages and role_of(messages[-1]) == "assistant"
    ):
        items.append(_object(messages.pop()))
    if len(items) == 1:
        return items[0]
    return [{**item, "type": "message"} if "role" in item else item for item in reversed(items)]


def read_chat(messages: Any, reply: Any, tools: Any, instructions: Any) -> Chat:
    """Read the arguments of `State.from_messages`."""
    messages = _listed(messages, "messages")
    tools = _listed(tools or (), "tools")
    if reply is None:
        reply = _pop_reply(messages)
    chat = Chat()
    place = "instructions"
    try:
        chat.add_instructions(instructions)
        for index, tool in enumerate(tools):
            place = f"tools[{index}]"
            chat.add_tool(tool)
        for index, message in enumerate(messages):
            place = f"messages[{index}]"
            chat.add_message(message)
        place = "reply"
        if isinstance(reply, str | list | tuple):
            reply = {"content": reply}
        reply = _object(message_in(reply) or reply)
        if not reply.keys() & {"role", "content", "tool_calls", "call_id"}:
            raise ValueError("expected a text or an assistant message")
        chat.reply, chat.calls = chat.read_assistant(reply)
    except (ValueError, TypeError, LookupError, RecursionError) as error:
        raise ValueError(f"{place}: {str(error).rstrip('.')}.") from None
    return chat
