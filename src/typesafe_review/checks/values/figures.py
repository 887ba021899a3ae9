"""Numbers in text, and what each one measures."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from itertools import chain
from typing import NamedTuple

from .evidence import Evidence, fold
from .spoken import in_digits

NUMBER = r"\d{1,3}(?:,\d{3}){1,5}(?:\.\d{1,9})?(?!\d)|\d{1,15}(?:\.\d{1,20})?(?!\d)"
CURRENCY = (
    r"(?:dollars?|bucks|euros?|pounds?|quid|cents?|pence|rupees?|yen|pesos?|francs?|credits?"
    r"|usd|eur|gbp|cad|aud|inr|jpy|chf)\b"
)
SCALES = {"k": 1e3, "thousand": 1e3, "grand": 1e3, "m": 1e6, "million": 1e6, "billion": 1e9}
MINUTE, HOUR, DAY = 60, 3600, 86400
MONTH, YEAR = 30 * DAY, 365 * DAY
_SECONDS = {
    **dict.fromkeys(("second", "sec"), 1),
    **dict.fromkeys(("minute", "min"), MINUTE),
    **dict.fromkeys(("hour", "hr", "h"), HOUR),
    **dict.fromkeys(("day", "night", "d"), DAY),
    "week": 7 * DAY,
    "month": MONTH,
    **dict.fromkeys(("year", "yr"), YEAR),
}
# How much of the records and of the conversation is searched for operands.
REACH = 200_000

# Leaves out the pieces of dates, times and codes.
_STANDALONE = re.compile(
    rf"(?=\d)(?<![\d.])(?<![a-z_#])(?<!\d:)(?<![a-z]-)(?:\d{{4}}-\d\d-\d\d|({NUMBER})(?!:\d))"
)
_KEY = re.compile(r"([a-z_]+)[\"']?\s?[:=]\s?[\"'\[]?-?$")
_UNIT = re.compile(
    r"(?: ?(?:-|to|or|and) ?\d+)?[ -]?(?:(?:business|working|calendar|more|full|extra)[ -])?([a-z]+|%)"
)
_CURRENCY = re.compile(CURRENCY)
_MONEY_KEY = re.compile(
    r"price|cost|amount|total|fee|fare|balance|charge|tax|due|paid|pay|refund|credit|deposit|usd"
    r"|cents|premium|deductible|rent|shipping|subtotal"
)
_COUNT_KEY = re.compile(r"count|qty|quantity|number_of|num_|seats|items|guests|passengers|results")
_LABEL_KEY = re.compile(r"(?:^|_)(?:id|zip|code|year|phone|last4|last_four|address)$|_number$")
_IMPLIED = {
    "half an hour": "30 minutes",
    "hour and a half": "90 minutes",
    "an hour": "1 hour",
    "a day": "1 day",
    "a week": "1 week",
    "a month": "1 month",
    "a year": "1 year",
    "fortnight": "2 weeks",
}
_IMPLIED_NUMBER = re.compile("|".join(_IMPLIED))


class Measure(Enum):
    MONEY = auto()
    PERCENT = auto()
    DURATION = auto()
    LABEL = auto()
    OTHER = auto()


class Figure(NamedTuple):
    """`seconds` is the size of a duration's unit, and `key` the field that the number stood in."""

    value: float
    measure: Measure
    seconds: int = 0
    key: str = ""


def to_float(number: str) -> float:
    return float(number.replace(",", ""))


def seconds_in(unit: str) -> int:
    """The length of a unit of time, or 0 for any other word."""
    return _SECONDS.get(unit) or _SECONDS.get(unit.removesuffix("s"), 0)


def figure_at(text: str, start: int, end: int) -> Figure:
    """The number at this place in folded text, read with what stands around it."""
    value = to_float(text[start:end])
    before = text[max(0, start - 32) : start]
    key = field[1] if (field := _KEY.search(before)) else ""
    unit = word[1] if (word := _UNIT.match(text, end)) else ""
    if before.rstrip().endswith(("$", "£", "€", "¥", "₹")) or _CURRENCY.match(unit):
        scale = 0.01 if unit.startswith(("cent", "pence")) else SCALES.get(unit, 1)
        return Figure(value * scale, Measure.MONEY, key=key)
    if unit in ("%", "percent") or "percent" in key or "pct" in key:
        return Figure(value, Measure.PERCENT, key=key)
    if seconds := seconds_in(unit) or _seconds_in_key(key):
        return Figure(value, Measure.DURATION, seconds, key)
    if _LABEL_KEY.search(key):
        return Figure(value, Measure.LABEL, key=key)
    if _MONEY_KEY.search(key) and not _COUNT_KEY.search(key):
        minor = key.endswith(("cents", "pence", "minor"))
        return Figure(value / 100 if minor else value, Measure.MONEY, key=key)
    return Figure(value * SCALES.get(unit, 1) if unit != "m" else value, Measure.OTHER, key=key)


def _seconds_in_key(key: str) -> int:
    if not key or "per" in key or _MONEY_KEY.search(key) and not key.endswith("s"):
        return 0
    for word in (
        "seconds",
        "minutes",
        "mins",
        "hours",
        "days",
        "nights",
        "weeks",
        "months",
        "years",
    ):
        if word in key:
            return seconds_in(word)
    return MINUTE if key.endswith(("_min", "duration", "eta", "delay", "wait")) else 0


def figures_in(text: str) -> Iterator[Figure]:
    for match in _STANDALONE.finditer(text):
        if match[1]:
            yield figure_at(text, *match.span())


def figures_in_prose(text: str) -> list[Figure]:
    return list(figures_in(_IMPLIED_NUMBER.sub(lambda m: _IMPLIED[m[0]], in_digits(fold(text)))))


class Figures(NamedTuple):
    """The figures of the evidence by where they stand, the newest first."""

    said: list[list[Figure]]
    recorded: list[list[Figure]]
    instructed: list[Figure]
    cut: bool

    def all(self) -> Iterator[Figure]:
        return chain(*self.said, *self.recorded, self.instructed)


def known_figures(evidence: Evidence) -> Figures:
    said = _within_reach([message.text for message in evidence.messages])
    recorded = _within_reach([*evidence.records, *evidence.arguments])
    described = "\n".join(tool.description for tool in evidence.state.tools)
    return Figures(
        said=[figures_in_prose(text) for text in said],
        recorded=[figures_in_prose(text) for text in recorded],
        instructed=figures_in_prose(f"{evidence.state.instructions}\n{described}"[:REACH]),
        cut=sum(map(len, evidence.records)) > REACH,
    )


def known_durations(reply: str, evidence: Evidence) -> set[float]:
    """In seconds, from the reply and the evidence."""
    figures = chain(figures_in_prose(reply[:2000]), evidence.index(known_figures).all())
    return {f.value * f.seconds for f in figures if f.measure is Measure.DURATION}


def _within_reach(texts: list[str]) -> Iterator[str]:
    room = REACH
    for text in texts:
        if room > 0:
            yield text[:room]
        room -= len(text)
