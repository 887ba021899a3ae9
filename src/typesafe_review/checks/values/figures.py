"""Reads the numbers of the evidence, and what each one measures."""

import re
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from itertools import chain, islice
from typing import NamedTuple

from ..language import MONTH_NAME
from .evidence import Evidence, fold
from .spoken import in_digits

NUMBER = r"\d{1,3}(?:,\d{3}){1,5}(?:\.\d{1,9})?(?!\d)|\d{1,15}(?:\.\d{1,20})?(?!\d)"
SIGNS = "$£€¥₹"
CURRENCY = re.compile(
    r"(?:dollars?|bucks|euros?|pounds?|quid|cents?|pence|rupees?|yen|pesos?|francs?"
    r"|usd|eur|gbp|cad|aud|inr|jpy|chf)\b"
)
# The word that says what a number counts, past the rest of a range: "5-7 business days".
UNIT = re.compile(
    r"(?: ?(?:-|to|or|and) ?\d[\d.]{0,9})?[ -]?"
    r"(?:(?:business|working|calendar|more|full|extra|whole)[ -])?([a-z]+|%)"
)
_SCALES = {"k": 1e3, "thousand": 1e3, "grand": 1e3, "million": 1e6, "billion": 1e9}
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
# The characters read for operands, in the records and again in the conversation.
_REACH = 200_000
_MOST_FIGURES = 2000  # from any one text

# Passes over dates, times and the digits inside codes.
_STANDALONE = re.compile(
    r"(?=\d)(?<![\d.a-z_#/])(?<!\d:)(?<![a-z]-)"
    rf"(?:\d{{4}}-\d\d-\d\d|\d+(?:st|nd|rd|th| ?[ap]\.?m| (?!may){MONTH_NAME})\b|({NUMBER})(?!:\d))"
)
_KEY = re.compile(r"\b([a-z][a-z_\d]*)[\"']?\s?[:=]\s?[\"'\[]?-?$")
_AFTER_MONTH = re.compile(rf"\b{MONTH_NAME} (?:\d\d?, )?$")
_MONEY_KEY = re.compile(
    r"price|cost|amount|total|fee|fare|balance|charge|tax|due|paid|pay|refund|credit|deposit|usd"
    r"|eur|gbp|cents|premium|deductible|rent\b|shipping"
)
_COUNT_KEY = re.compile(r"count\b|qty|quantity|number_of|num_|seats|items|guests|results|rate$")
_PHYSICAL = re.compile(r"[mk]g|ml|[mgt]b|oz|[kcm]m|miles|kwh")
_TALLY_KEY = re.compile(rf"(?:^|_)(?:stock|qty|quantity|count|seats|reviews|{_PHYSICAL.pattern})$")
_LABEL_KEY = re.compile(r"(?:^|_)(?:id|zip|code|year|phone|last4|last_four|address)$|_number$")
_DURATION_KEY = re.compile(
    r"(?<!per_)(second|sec|minute|min|hour|day|night|week|month|year)s"
    r"|(?:_min|duration|eta|delay|wait)$"
)
_IMPLIED = {
    "half an hour": "30 minutes",
    **dict.fromkeys(("an hour and a half", "hour and a half"), "90 minutes"),
    "half hour": "30 minutes",
    "half-hour": "30 minutes",
    "every hour": "1 hour",
    **dict.fromkeys(("fortnight", "biweekly", "every other"), "2 weeks "),
    "an hour": "1 hour",
    **{
        f"{lead} a {unit}": f"1 {unit}"
        for lead in ("in", "within", "for", "by", "least", "after")
        for unit in ("day", "week", "month", "year")
    },
}
_IMPLIED_NUMBER = re.compile("|".join(_IMPLIED))
_HOURS_AND_MINUTES = re.compile(r"(\d\d?) ?(?:hours?|hrs?|h),? ?(?:and )?(\d\d?) ?(?:min\w*|m\b)")


class Measure(Enum):
    MONEY = auto()
    PERCENT = auto()
    DURATION = auto()
    LABEL = auto()
    OTHER = auto()


class Figure(NamedTuple):
    """`key` is the field that the number stood in, and `seconds` the size of a duration's unit."""

    value: float
    measure: Measure
    key: str = ""
    seconds: int = 0

    def may_be(self, measure: Measure) -> bool:
        """A number whose measure is not plain may stand for any, unless it is a tally."""
        if self.measure is Measure.OTHER:
            return "per_" in self.key or not _TALLY_KEY.search(self.key)
        return self.measure is measure

    def stands_for(self, measure: Measure) -> bool:
        """As `may_be`, but a bare number in prose does not count."""
        return self.measure is measure or (bool(self.key) and self.may_be(measure))


class Figures(NamedTuple):
    """The figures of each message and record, newest first. `cut`: some were out of reach."""

    said: list[list[Figure]]
    recorded: list[list[Figure]]
    instructed: list[Figure]
    cut: bool

    def all(self) -> Iterator[Figure]:
        return chain(*self.said, *self.recorded, self.instructed)


def to_float(number: str) -> float:
    return float(number.replace(",", ""))


def scale_of(word: str, *, is_money: bool) -> float:
    """What the word after a number multiplies it by: "$2m" is millions, and "2m" is not."""
    return 1e6 if word == "m" and is_money else _SCALES.get(word, 1)


def seconds_in(unit: str) -> int:
    """The length of a unit of time, or 0 for any other word."""
    return _SECONDS.get(unit) or _SECONDS.get(unit.removesuffix("s"), 0)


def figure_at(text: str, start: int, end: int) -> Figure:
    """The number at this place in folded text, read with what stands around it."""
    value = to_float(text[start:end])
    before = text[max(0, start - 36) : start]
    key = field[1] if (field := _KEY.search(before)) else ""
    unit = word[1] if (word := UNIT.match(text, end)) else ""
    has_sign = before.rstrip().endswith(tuple(SIGNS))
    value *= scale_of(unit, is_money=has_sign)
    if has_sign or CURRENCY.match(unit):
        return Figure(
            value / 100 if unit.startswith(("cent", "pence")) else value, Measure.MONEY, key
        )
    if unit in ("%", "percent") or "percent" in key or "pct" in key:
        return Figure(value, Measure.PERCENT, key)
    if seconds := seconds_in(unit):
        return Figure(value, Measure.DURATION, key, seconds)
    if _PHYSICAL.fullmatch(unit):
        return Figure(value, Measure.OTHER, unit)
    if not key:
        return Figure(value, Measure.LABEL if _AFTER_MONTH.search(before) else Measure.OTHER)
    if period := _DURATION_KEY.search(key):
        return Figure(value, Measure.DURATION, key, _SECONDS[period[1] or "minute"])
    if _LABEL_KEY.search(key):
        return Figure(value, Measure.LABEL, key)
    if _MONEY_KEY.search(key) and not _COUNT_KEY.search(key.replace("discount", "")):
        minor = key.endswith(("cents", "pence", "minor"))
        return Figure(value / 100 if minor else value, Measure.MONEY, key)
    return Figure(value, Measure.OTHER, key)


def figures_in(text: str) -> list[Figure]:
    text = _IMPLIED_NUMBER.sub(lambda match: _IMPLIED[match[0]], in_digits(fold(text)))
    numbers = (match for match in _STANDALONE.finditer(text) if match[1])
    figures = [figure_at(text, *match.span()) for match in islice(numbers, _MOST_FIGURES)]
    for hours, minutes in _HOURS_AND_MINUTES.findall(text):
        figures.append(Figure(int(hours) * 60 + int(minutes), Measure.DURATION, seconds=MINUTE))
    return figures


def known_figures(evidence: Evidence) -> Figures:
    state = evidence.state
    told = "\n".join([state.instructions, *(tool.description for tool in state.tools)])
    messages = [message.text for message in evidence.messages]
    records = [*evidence.records, *evidence.arguments]
    groups = (messages, records, [told])
    said, recorded, instructed = (list(map(figures_in, _within_reach(texts))) for texts in groups)
    cut = any(sum(map(len, texts)) > _REACH for texts in groups) or any(
        len(figures) >= _MOST_FIGURES for figures in (*said, *recorded, *instructed)
    )
    return Figures(said, recorded, instructed[0], cut)


def known_durations(reply: str, evidence: Evidence, *, instructed: bool = True) -> list[float]:
    """In seconds, from the opening of the reply and from the evidence."""
    known = evidence.index(known_figures)
    prompt = known.instructed if instructed else []
    figures = chain(figures_in(reply[:2000]), *known.said, *known.recorded, prompt)
    return list(
        dict.fromkeys(figure.value * figure.seconds for figure in figures if figure.seconds)
    )


def _within_reach(texts: Iterable[str]) -> Iterator[str]:
    room = _REACH
    for text in texts:
        if room > 0:
            yield text[:room]
        room -= len(text)
