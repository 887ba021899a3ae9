"""An edit as lines of code added and removed. It reads fragments, and any common language."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

_STRING = r""""(?:[^"\\]|\\.){0,300}"|'(?:[^'\\]|\\.){0,300}'"""


class Line(NamedTuple):
    """A line without its indentation."""

    text: str
    code: str  # with its strings emptied and its comment taken off


def _lines(text: str) -> list[Line]:
    """The lines that hold code: no blank line, comment or long string."""
    lines, closer = [], ""
    for raw in text.removeprefix("\ufeff").splitlines():
        line = raw.strip()[:500]
        if closer:
            closer = "" if closer in raw else closer
            continue
        quotes = next((q for q in ('"""', "'''") if line.count(q) == 1), "")
        if quotes and (line != quotes or raw.startswith(" ")) and not line.startswith(f"{quotes})"):
            line, closer = line.partition(quotes)[0], quotes
        elif line.startswith("/*") and "*/" not in raw:
            line, closer = "", "*/"
        code = re.sub(_STRING, '""', line) if '"' in line or "'" in line else line
        code = re.split(r"(?:^|\s)(?:#(?!\[)|//(?!go:)|/\*)", code, maxsplit=1)[0].strip()
        if code:
            lines.append(Line(line, code))
    return lines


class Change:
    """The lines that an edit adds and removes. A line that only moved is neither."""

    def __init__(self, before: str, after: str) -> None:
        old, new = _lines(before), _lines(after)
        self.new = new
        self.kept = set(old) & set(new)
        self.added_at = _surplus(new, old)
        self.added = [new[index] for index in self.added_at]
        self.removed = [old[index] for index in _surplus(old, new)]

    def gain(self, pattern: str) -> int:
        """How many more lines match than before."""
        return len(matching(pattern, self.added)) - len(matching(pattern, self.removed))

    def text_near(self, index: int, before: int, after: int) -> str:
        """A line of the new text, with some of its neighbours."""
        return "\n".join(line.text for line in self.new[max(0, index - before) : index + after + 1])


def _surplus(lines: list[Line], others: list[Line]) -> list[int]:
    """The places of the lines that `others` lacks."""
    start, end = 0, 0
    shared = min(len(lines), len(others))
    while start < shared and lines[start] == others[start]:
        start += 1
    while end < shared - start and lines[~end] == others[~end]:
        end += 1
    spare = Counter(others[start : len(others) - end])
    places = []
    for index in range(start, len(lines) - end):
        spare[lines[index]] -= 1
        if spare[lines[index]] < 0:
            places.append(index)
    return places


def matching(pattern: str, lines: Iterable[Line]) -> list[Line]:
    """The lines whose code matches."""
    search = re.compile(pattern).search
    return [line for line in lines if search(line.code)]


def statement_at(lines: list[Line], index: int) -> list[Line]:
    """A line and the next few, until its brackets close or a block opens."""
    depth = 0
    for count, line in enumerate(lines[index : index + 8], 1):
        depth += line.code.count("(") - line.code.count(")")
        if depth <= 0 or line.code.endswith("{"):
            return lines[index : index + count]
    return lines[index : index + 1]
