"""Reads LiveKit's chat items and tools as a `State`."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, Literal
from weakref import WeakKeyDictionary

import attrs
from livekit.agents import Agent, llm
from livekit.agents.llm.chat_context import Instructions

from ...core.state import State
from ...core.transcript import Item, Message, Tool, ToolCall, ToolResult
from .notes import is_note

_MARKUP_GUIDE = "lk.expressive.instructions"  # replies are reviewed without their markup
# A schema takes about a millisecond to build, for each tool.
_schemas: WeakKeyDictionary[llm.Tool, Mapping[str, Any]] = WeakKeyDictionary()


def describe(
    agent: Agent, modality: Literal["audio", "text"] = "audio"
) -> tuple[str, tuple[Tool, ...]]:
    """An agent's instructions and tools. Those of an MCP toolset appear once it is connected."""
    tools = agent.tools
    with suppress(RuntimeError):  # it is not running
        tools = agent.session.tools + tools
    return rendered(agent, modality), catalog(llm.ToolContext(tools).flatten())


def rendered(agent: Agent, modality: Literal["audio", "text"]) -> str:
    given = agent.instructions
    return given.render(modality=modality) if isinstance(given, Instructions) else given


def catalog(tools: Iterable[llm.Tool]) -> tuple[Tool, ...]:
    """The app's function tools, without the provider's and LiveKit's own."""
    found = []
    for tool in tools:
        if isinstance(tool, llm.RawFunctionTool):
            schema = tool.info.raw_schema
            description, parameters = schema.get("description"), schema.get("parameters")
        elif isinstance(tool, llm.FunctionTool):
            description, parameters = tool.info.description, _parameters(tool)
        else:
            continue
        if not is_automatic(tool.info.name):
            found.append(Tool(tool.info.name, description or "", parameters or {}))
    return tuple(found)


def is_automatic(name: str) -> bool:
    """Whether LiveKit added this tool by itself."""
    return name.startswith("lk_agents_")


def _parameters(tool: llm.FunctionTool[Any, Any]) -> Mapping[str, Any]:
    if tool not in _schemas:
        _schemas[tool] = llm.utils.build_legacy_openai_schema(tool)["function"]["parameters"]
    return _schemas[tool]


def has_provider_tool(tools: Iterable[llm.Tool]) -> bool:
    """Whether the provider can run a tool, such as a search. What it finds is in no chat item."""
    return any(isinstance(tool, llm.ProviderTool) for tool in tools)


def without_markup(text: str) -> str:
    """A reply without the tags that direct its delivery."""
    unvalidated = llm.ChatMessage.model_construct(role="assistant", content=[text])  # cannot raise
    return unvalidated.text_content or ""


def as_call(call: llm.FunctionCall | llm.FunctionToolCall) -> ToolCall:
    return ToolCall(call.name, call.arguments or "{}", call.call_id)


def read(
    items: Sequence[llm.ChatItem],
    *,
    tools: Iterable[Tool],
    instructions: str = "",
    evidence: object = (),
    history: Sequence[llm.ChatItem] | None = None,
    may_call: bool = True,
    hidden: bool = False,
) -> State:
    """The state after `items`, with an empty reply.

    `history` is the session's. Apps hand retrieved text to the model as an assistant message, so
    one that is not in it counts as evidence. So do tools that the model can read but not call.
    """
    rules = [instructions]
    documents: list[object] = [] if may_call else [attrs.asdict(tool) for tool in tools]
    spoken = {item.id for item in (items if history is None else history)}
    items = _with_lost_calls(items, history or ())
    transcript: list[Item] = []
    last_asked = max((n for n, item in enumerate(items) if _is_from_user(item)), default=-1)
    for index, item in enumerate(items):
        if item.type == "function_call":
            transcript.append(as_call(item))
        elif item.type == "function_call_output":
            transcript.append(ToolResult(item.name, item.output, item.call_id, item.is_error))
        elif item.type == "message" and not is_note(item) and item.id != _MARKUP_GUIDE:
            text, unreadable = _content(item)
            hidden |= unreadable
            if item.role != "user" and item.role != "assistant":
                rules.append(text)
            elif text:
                given = item.role == "assistant" and item.id not in spoken
                if given:
                    documents.append(text)
                if not given or index < last_asked:
                    transcript.append(Message(item.role, text))
    return State(
        reply="",
        instructions="\n\n".join(filter(None, dict.fromkeys(rules))),
        transcript=tuple(transcript),
        tools=tuple(tools) if may_call else (),
        evidence=(*State(reply="", evidence=evidence).evidence, *documents),
        now=datetime.now().astimezone(),
        hidden_evidence=hidden,
    )


def _with_lost_calls(
    items: Sequence[llm.ChatItem], history: Sequence[llm.ChatItem]
) -> list[llm.ChatItem]:
    """`items`, and the calls and results of the same turns that only `history` still has.

    LiveKit drops them at a handoff, after a task and with a removed tool, and keeps the words that
    rest on them. Those would look invented. The turn that led to a fresh context counts too.
    """
    kept = {item.id for item in items}
    calls = {item.call_id for item in items if item.type == "function_call"}
    lost: defaultdict[str | None, list[llm.ChatItem]] = defaultdict(list)
    follows: str | None = ""  # the item that a lost one goes after; "" is the start
    for item in history:
        if isinstance(item, llm.FunctionCall | llm.FunctionCallOutput):
            if item.call_id not in calls:
                lost[follows].append(item)
            elif item.id in kept:
                follows = item.id
        elif item.type == "message" and item.id in kept:
            follows = item.id
        elif _is_from_user(item):
            follows = None if follows != "" else ""
            lost[follows].clear()
    return [*lost[""], *(each for item in items for each in (item, *lost.get(item.id, ())))]


def _is_from_user(item: llm.ChatItem) -> bool:
    return item.type == "message" and item.role == "user" and not is_note(item)


def _content(message: llm.ChatMessage) -> tuple[str, bool]:
    """A message's text, and whether it also has an image, or speech with no transcript."""
    audio = [part.transcript for part in message.content if isinstance(part, llm.AudioContent)]
    text = "\n".join(filter(None, [message.text_content, *audio]))
    image = any(isinstance(part, llm.ImageContent) for part in message.content)
    return text, image or not all(audio) or (message.role == "user" and not message.content)
