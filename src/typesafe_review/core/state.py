"""`State`: one reply, with everything that the agent knew when it wrote it."""

from collections.abc import Iterable, Mapping
from datetime import date, datetime
from typing import Any

import attrs

from .brief import brief_of
from .chat import as_text, read_chat
from .check import Brief, Masker
from .transcript import Item, Message, Tool, ToolCall, ToolResult


def _reply(text: str) -> str:
    if not isinstance(text, str):  # attrs' own validator would quote it
        raise TypeError(f"A reply is a str, not {type(text).__name__}; see State.from_messages.")
    return text


def _documents(evidence: object) -> tuple[str, ...]:
    if isinstance(evidence, str | bytes | Mapping) or not isinstance(evidence, Iterable):
        evidence = [] if evidence is None else [evidence]
    return tuple(map(as_text, evidence))


def _moment(now: datetime | date | str | None) -> datetime | None:
    if now is None or isinstance(now, datetime):
        return now
    if isinstance(now, date):
        return datetime(now.year, now.month, now.day)
    try:
        return datetime.fromisoformat(now)
    except (TypeError, ValueError):
        raise ValueError("'now' must be a datetime, a date or an ISO 8601 string.") from None


@attrs.frozen(kw_only=True, repr=False)
class State:
    """What a review looks at.

    `transcript` is everything before the reply, and `calls` are the tool calls made beside it.
    `hidden_evidence` says that the agent saw something that we cannot, such as an image or a
    provider's own web search.
    """

    reply: str = attrs.field(converter=_reply)
    calls: tuple[ToolCall, ...] = attrs.field(default=(), converter=tuple[ToolCall, ...])
    instructions: str = ""
    transcript: tuple[Item, ...] = attrs.field(default=(), converter=tuple[Item, ...])
    tools: tuple[Tool, ...] = attrs.field(default=(), converter=tuple[Tool, ...])
    evidence: tuple[str, ...] = attrs.field(default=(), converter=_documents)
    now: datetime | None = attrs.field(default=None, converter=_moment)
    hidden_evidence: bool = False

    @classmethod
    def from_messages(
        cls,
        messages: Iterable[Any],
        *,
        reply: Any = None,
        tools: Iterable[Any] | None = (),
        instructions: Any = None,
        evidence: object = (),
        now: datetime | date | str | None = None,
    ) -> "State":
        """Read OpenAI or Anthropic chat messages.

        `reply` is a text or an assistant message; without it, the last assistant message is the
        reply. Raises ValueError, naming the message at fault, if the input is not a chat.
        """
        chat = read_chat(messages, reply, tools, instructions)
        return cls(
            reply=chat.reply,
            calls=chat.calls,
            instructions="\n\n".join(chat.instructions),
            transcript=chat.transcript,
            tools=chat.tools,
            evidence=(*_documents(evidence), *chat.documents),
            now=now,
            hidden_evidence=chat.hidden,
        )

    @property
    def turn(self) -> tuple[Item, ...]:
        """What the agent said and did since the user last spoke, before this reply."""
        for index in range(len(self.transcript), 0, -1):
            item = self.transcript[index - 1]
            if isinstance(item, Message) and item.role == "user":
                return self.transcript[index:]
        return self.transcript

    @property
    def called_this_turn(self) -> frozenset[str]:
        """The names of the tools called since the user last spoke, the reply's own included."""
        items = (*self.turn, *self.calls)
        return frozenset(item.name for item in items if isinstance(item, ToolCall | ToolResult))

    @property
    def size(self) -> int:
        """The characters of text held."""
        return (
            len(self.reply)
            + len(self.instructions)
            + sum(map(len, self.evidence))
            + sum(len(tool.description) for tool in self.tools)
            + sum(item.size for item in (*self.transcript, *self.calls))
        )

    def brief(self, history: int, mask: Masker) -> Brief:
        """The state as the judge is shown it."""
        return brief_of(self, history, mask)

    def __repr__(self) -> str:
        return f"<State: {len(self.transcript)} items, a reply of {len(self.reply)} characters>"
