"""The reply, prepared for the readers: numbers in digits, and only what it asserts."""

import re
from bisect import bisect_right
from enum import StrEnum
from typing import NamedTuple

from ...core.lazy import lazy
from ...core.sentences import sentence_ends
from .spoken import number_words

_PLAIN = dict(zip("’‘“”–‑‐−\u00a0\u202f\u2009", "''\"\"----   ", strict=True))
_TYPOGRAPHIC = re.compile(f"[{''.join(_PLAIN)}]")
_GAP = "\0"
_REACH = 240  # how far a sentence is followed from a value
_REST_OF_SENTENCE = r"(?:[^.!?\n)]|\.(?=\S)|(?<=\.m)\.)*"
_REST_OF_CLAUSE = (
    r"(?:(?! (?:but|so|and|because|since|as|until|till|before|though|although|-"
    r"|then|please|just|call|email|contact|visit|you can|i can|i'll|it's|it is) )"
    r"[^.,;:!?\n)—]|[.,:](?=\w))*"
)
_CODE = re.compile(r"```.*?(?:```|\Z)|`[^`\n (=]*+[ (=][^`\n]*+`", re.DOTALL)
_NOT_ASSERTED = re.compile(
    r"\b(?:(?:e\.g\.?|for (?:example|instance)|examples?:|such as|(?:something|looks?) like"
    r"|(?<=, )like|(?<=\()like|(?<=, )say|let's say|suppose|imagine|format(?:ted)?\b"
    rf"|(?:usually|typically|generally|normally|often|commonly|on average)\b){_REST_OF_SENTENCE}"
    r"|(?:not|no(?! problem| worries)|never|nothing|cannot|unable|(?<=n')t|instead of|rather than"
    rf"|if|unless|whether)\b{_REST_OF_CLAUSE})"
)
_LIST_MARK = re.compile(r"^[ \t#*]*(?:(?:step|option) )?\d{1,3}[.):](?!\d)|\[\d+\]", re.MULTILINE)
_HEDGE = re.compile(
    r"(?:\b(?:about|around|roughly|approximately|approx\.|nearly|almost|close to|some|maybe|under"
    r"|over|above|below|(?:more|less|fewer) than|at least|shy of"
    r"|just (?:before|after|past|gone))|~) ?[*$£€]*$"
)
_ADVICE = re.compile(
    r"\b(?:recommend\w*|suggest\w*|try|best to|a good idea|aim|you (?:could|might|may want)"
    r"|give it|(?<!the )wait(?! time| is)|hold (?:it|the|down)|most (?:people|\w+s)|tends? to"
    r"|check back|maybe|perhaps|leave by|rule of thumb|generally|usually|typically)\b"
)


def plain_punctuation(text: str) -> str:
    """Keeps every character in its place."""
    return text if text.isascii() else _TYPOGRAPHIC.sub(lambda match: _PLAIN[match[0]], text)


class Kind(StrEnum):
    """What a correction calls a value."""

    PRICE = "amount"
    FIGURE = "figure"
    DATE = "date"
    TIME = "time"
    ID = "reference"
    PHONE = "phone number"
    EMAIL = "email address"
    LINK = "link"
    ADDRESS = "address"
    PERSON = "person"
    NAME = "name"


class Value(NamedTuple):
    """A stretch of `Reply.text`. With an `owner`, the value is known, but not as theirs."""

    kind: Kind
    start: int
    end: int
    owner: str = ""


class Reply:
    """`text` is the reply with number words in digits, and `lower` is that in lower case.

    Readers `take` their values from it. Code, examples, denials and conditions are gone already.
    """

    def __init__(self, written: str) -> None:
        self._written = written
        plain = plain_punctuation(written)
        pieces: list[str] = []
        self._marks = [(0, 0)]  # places in `text`, each with its place as written
        read = length = 0
        for start, end, digits in number_words(plain):
            pieces += plain[read:start], digits
            length += start - read + len(digits)
            read = end
            self._marks.append((length, end))
        self.text = "".join(pieces) + plain[read:]
        self.lower = self.text.replace("İ", "I").lower()  # the one letter that grows when lowered
        self._unread = self.lower
        for pattern in (_CODE, _NOT_ASSERTED, _LIST_MARK):
            self.take(pattern)
        self.has_digits = any(digit in self._unread for digit in "0123456789")

    def find(self, pattern: re.Pattern[str]) -> list[re.Match[str]]:
        """The matches in what is still unread, in lower case."""
        return list(pattern.finditer(self._unread))

    def take(self, pattern: re.Pattern[str]) -> list[re.Match[str]]:
        """As `find`, and hides the matches from later readers."""
        return self.hide(self.find(pattern))

    def hide(self, matches: list[re.Match[str]]) -> list[re.Match[str]]:
        pieces: list[str] = []
        read = 0
        for match in matches:
            pieces += self._unread[read : match.start()], _GAP * len(match[0])
            read = match.end()
        self._unread = "".join(pieces) + self._unread[read:]
        return matches

    def is_unread(self, start: int, end: int) -> bool:
        return _GAP not in self._unread[start:end]

    def before(self, place: int, reach: int = 40) -> str:
        return self.lower[max(0, place - reach) : place]

    def after(self, place: int, reach: int = 40) -> str:
        return self.lower[place : place + reach]

    def sentence(self, place: int) -> str:
        """The sentence around a place, in lower case, with its closing mark."""
        index = bisect_right(self._sentence_bounds, place)
        start, end = self._sentence_bounds[index - 1 : index + 1]
        return self.lower[max(start, place - _REACH) : min(end, place + _REACH)].rstrip(' \n*"')

    @lazy
    def _sentence_bounds(self) -> list[int]:
        return [0, *sentence_ends(self.text), len(self.text)]

    def is_hedged(self, start: int, end: int) -> bool:
        """Whether the value is given as near the truth: "about $40", "noon or so"."""
        return bool(_HEDGE.search(self.before(start, 20))) or self.after(end).startswith(
            (" or so", "ish", "-ish", "+")
        )

    def is_advice(self, place: int) -> bool:
        """Whether the value is the agent's own counsel: "I'd suggest leaving by six"."""
        return bool(_ADVICE.search(self.sentence(place)))

    def is_question(self, place: int) -> bool:
        return self.sentence(place).endswith("?")

    def as_written(self, start: int, end: int) -> str:
        start, end = self._place_as_written(start), self._place_as_written(end)
        return self._written[start:end].strip(" ,.")

    def _place_as_written(self, place: int) -> int:
        mark, written = self._marks[bisect_right(self._marks, place, key=lambda m: m[0]) - 1]
        return written + place - mark
