"""Everything that the agent knew, with each index built when a reader first needs it."""

import json
import re
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from itertools import accumulate
from typing import Any, TypeVar

from ...core.lazy import lazy
from ...core.reasons import Reason, Unjudged
from ...core.state import State
from ...core.transcript import Message, ToolCall, ToolResult
from ...core.words import SEPARATORS, spaced
from ..language import is_english
from .reply import plain_punctuation
from .spoken import in_digits

T = TypeVar("T")

# Characters that one review may scan for single values, so that their number cannot multiply the
# size of the evidence without end.
_SCAN_LIMIT = 1_000_000_000
_ESCAPE = re.compile(r"\\{1,4}(?:u([0-9a-fA-F]{4})|[nrt]|(?=[\"/]))")
_ACCENT = re.compile(r"[\u0300-\u036f]")
_PHRASE = re.compile(r'[^"\n]{2,}')
_PROSE = re.compile(r"[\u0370-\u1dff\u3040-\ud7ff]|(?: [^\W\dA-Z_]+\b.*?){3}")
_LANGUAGE_SAMPLE = 4000
_QUESTION_READ = 2000


def fold(text: str) -> str:
    """Lower case, with no accents, JSON escapes or typographic punctuation."""
    text = _unescape(text)
    if not text.isascii():
        text = _ACCENT.sub("", unicodedata.normalize("NFKD", plain_punctuation(text)))
    return text.lower()


def squash(text: str) -> str:
    """Only the letters and digits, so that punctuation makes no difference."""
    return text.encode("ascii", "ignore").translate(None, SEPARATORS).decode()


def words_of(text: str) -> list[str]:
    return spaced(text.encode("ascii", "replace")).decode().split()


def _unescape(text: str) -> str:
    if "\\" not in text:
        return text
    return _ESCAPE.sub(lambda m: chr(int(m[1], 16)) if m[1] else " " * (m[0][-1] != "\\"), text)


class Source:
    """Folded text that can be searched."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._scanned = 0
        self._indexes: dict[object, Any] = {}

    def index(self, build: Callable[[str], T]) -> T:
        """`build(text)`, computed once."""
        if build not in self._indexes:
            self._indexes[build] = build(self.text)
        index: T = self._indexes[build]
        return index

    @lazy
    def words(self) -> frozenset[str]:
        return frozenset(words_of(self.text))

    def holds(self, part: str, view: Callable[[str], str] = str) -> bool:
        """Whether the text, or a view of it such as `squash`, contains `part`."""
        return self._find(self.index(view), part, 0) >= 0

    def places(self, part: str) -> Iterator[int]:
        place = -1
        while (place := self._find(self.text, part, place + 1)) >= 0:
            yield place

    def _find(self, text: str, part: str, start: int) -> int:
        place = text.find(part, start)
        self._scanned += (place if place >= 0 else len(text)) - start
        if self._scanned > _SCAN_LIMIT:
            raise Unjudged(Reason.TOO_LARGE)
        return place


class Evidence:
    """The agent's earlier words and calls count: they were open to review in their own turn, and
    apps often drop the results behind them. The calls beside the reply do not.
    """

    def __init__(self, state: State) -> None:
        self.state = state
        self._entries_in = cache(_entries)
        self._indexes: dict[object, Any] = {}

    def index(self, build: Callable[["Evidence"], T]) -> T:
        """`build(evidence)`, computed once."""
        if build not in self._indexes:
            self._indexes[build] = build(self)
        index: T = self._indexes[build]
        return index

    @lazy
    def records(self) -> list[str]:
        """What the agent looked up or was handed, newest first."""
        items = reversed(self.state.transcript)
        return [*(i.content for i in items if isinstance(i, ToolResult)), *self.state.evidence]

    @lazy
    def messages(self) -> list[Message]:
        """Newest first."""
        return [item for item in reversed(self.state.transcript) if isinstance(item, Message)]

    @lazy
    def question(self) -> str:
        """What the user said last, in lower case and with numbers in digits."""
        text = next((message.text for message in self.messages if message.role == "user"), "")
        return in_digits(fold(text[:_QUESTION_READ]))

    @lazy
    def arguments(self) -> list[str]:
        """Newest first."""
        return [i.arguments for i in reversed(self.state.transcript) if isinstance(i, ToolCall)]

    @lazy
    def looked_up(self) -> Source:
        return Source(fold("\n".join(self.records)))

    @lazy
    def written(self) -> Source:
        """All of the evidence."""
        parts = [
            *self.arguments,
            *(message.text for message in self.messages),
            self.state.instructions,
            *(f"{tool.name} {tool.description} {tool.parameters}" for tool in self.state.tools),
        ]
        return Source(self.looked_up.text + "\n" + fold("\n".join(parts)))

    @lazy
    def spoken(self) -> Source:
        """The lines that have number words, with those in digits."""
        lines = dict.fromkeys(self.written.text.replace('"', "\n").split("\n"))
        return Source("\n".join(new for line in lines if (new := in_digits(line)) != line))

    def sources(self) -> Iterator[Source]:
        """The cheap one first."""
        yield self.written
        yield self.spoken

    def mentions(self, *words: str) -> bool:
        return not self.written.words.isdisjoint(words)

    def lists_at_least(self, count: float) -> bool:
        """Whether the records hold that many things to count."""
        return count <= len(self.records) or any(
            count <= entries for entries in accumulate(map(self._entries_in, self.records))
        )

    @lazy
    def has_foreign_speech(self) -> bool:
        return not all(map(is_english, {m.text for m in self.messages if m.role == "user"}))

    @lazy
    def has_foreign_records(self) -> bool:
        texts = (self.state.instructions, *self.records)
        sample = _unescape("\n".join(text[:_LANGUAGE_SAMPLE] for text in texts))
        return any(
            _PROSE.search(phrase[:200]) and not is_english(phrase)
            for phrase in set(_PHRASE.findall(sample))
            if phrase.count(" ") > 2 or not phrase.isascii()
        )


def _entries(record: str) -> int:
    with suppress(ValueError, RecursionError):
        return _list_entries(json.loads(record))
    return max(record.count("\n"), record.count(","), record.count(";")) + 1


def _list_entries(node: object) -> int:
    if isinstance(node, list):
        return max(len(node), sum(map(_list_entries, node)))
    if isinstance(node, dict):
        nested = sum(isinstance(child, dict) for child in node.values())
        return max(nested, sum(map(_list_entries, node.values())))
    return 0
