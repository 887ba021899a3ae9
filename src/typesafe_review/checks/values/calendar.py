"""Reads dates and weekdays in text."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime
from typing import NamedTuple

from ..language import MONTH_NAME, MONTHS, WEEKDAYS
from .evidence import Evidence, fold

_DAY = r"[0-3]?\d(?!\d|:\d)"
_TH = "(?:st|nd|rd|th)?"
_TO = " ?(?:-|to|through|and|or) ?(?:the )?"
_YEAR = r"(?:19|20) ?\d\d\b"
DATE = re.compile(
    rf"""(?=[\dadfjmnos])(?<![a-z\d$£€.])(?:
      (?P<y1>\d{{4}}) [-/.] (?P<m1>\d\d?) [-/.] (?P<d1>\d\d?) (?!\d)
    | (?P<m2>{MONTH_NAME}) \.?[ ](?:the[ ])? (?P<d2>{_DAY}){_TH}\b (?![ ]?[ap]\.?m\b)
      (?:(?-x:{_TO}) (?P<last>{_DAY}){_TH}\b (?![ ]?[ap]\.?m\b|[ ]{MONTH_NAME}))?
      (?:,?[ ](?P<y2>(?-x:{_YEAR})))?
    | (?:(?P<first>{_DAY}){_TH}(?-x:{_TO}))? (?P<d3>{_DAY}){_TH} (?:[ ]of[ ]|[ -])?
      (?P<m3>{MONTH_NAME}) (?:,?[ ](?P<y3>(?-x:{_YEAR})))?
    | (?P<a>\d\d?) (?P<mark>[/.-]) (?P<b>\d\d?)
      (?:(?P=mark)(?P<y4>\d{{4}}|(?<=/)\d\d) | (?<!\.\d)(?<!\.\d\d)) (?![\d/]|[.-]\d)
    )""",
    re.VERBOSE,
)
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_COMPACT_DATE = re.compile(r"\b(20\d\d)([01]\d)([0-3]\d)(?!\d)")
_SPOKEN_DATE = re.compile(r"(?=\d)\b(0 \d|\d\d?),? (0 \d|\d\d?),? (?:\d\d|19\d\d|20\d\d)\b")
_DAY_OF_MONTH = re.compile(rf"(?:\b(?=\d+(?:st|nd|rd|th)\b)|day\w{{0,9}}(?<!days)\": ?\"?)({_DAY})")
_WEEKDAY = r"\b(mon|tue|wed|thu|fri|sat|sun)(?:s|rs?|(?:s|nes|rs|ur)?days?)?\b"
_WEEK_SPAN = re.compile(rf"{_WEEKDAY}(?: ?(?:-|to|through) ?{_WEEKDAY})?")
_UNIX_TIME = re.compile(r"[: ](1[5-9]\d{8})(?:\d{3})?\b")


class Day(NamedTuple):
    month: int
    day: int
    year: int | None = None


def readings(match: re.Match[str]) -> list[Day]:
    """What a match of `DATE` can mean: "3/4" is one day in America and another elsewhere."""
    written = match["y1"] or match["y2"] or match["y3"] or match["y4"]
    year = int(f"20{written}".replace(" ", "")[-4:]) if written else None
    if match["a"]:
        a, b = int(match["a"]), int(match["b"])
        days = [Day(a, b, year), Day(b, a, year)]
    else:
        name = match["m2"] or match["m3"]
        month = _position(name, MONTHS) + 1 if name else int(match["m1"])
        days = [Day(month, int(match["d1"] or match["d2"] or match["d3"]), year)]
    return [day for day in days if 1 <= day.month <= 12 and 1 <= day.day <= 31]


def days_in(text: str) -> list[Day]:
    days: list[Day] = []
    for match in {match[0]: match for match in DATE.finditer(text)}.values():
        if match["mark"] != "-" or match["y4"]:
            days += readings(match)
            if other := match["first"] or match["last"]:
                days += [day._replace(day=int(other)) for day in readings(match)]
    for a, b in dict.fromkeys(_SPOKEN_DATE.findall(text)):
        first, second = int(a.replace(" ", "")), int(b.replace(" ", ""))
        days += Day(first, second), Day(second, first)
    compact = dict.fromkeys(_COMPACT_DATE.findall(text))
    return days + [Day(int(month), int(day), int(year)) for year, month, day in compact]


def days_of_month_in(text: str) -> set[int]:
    """Days given with no month, as in "the 22nd" or `"billing_day": 15`."""
    return set(map(int, _DAY_OF_MONTH.findall(DATE.sub("", text))))


def weekdays_in(text: str) -> set[int]:
    days = {5, 6} if "weekend" in text else set()
    for first, last in set(_WEEK_SPAN.findall(text)):
        start, end = _position(first, WEEKDAYS), _position(last or first, WEEKDAYS)
        days |= {(start + n) % 7 for n in range((end - start) % 7 + 1)}
    return days


def unix_times_in(text: str) -> list[datetime]:
    stamps = dict.fromkeys(_UNIX_TIME.findall(text))
    return [datetime.fromtimestamp(int(stamp), UTC) for stamp in stamps]


def todays(evidence: Evidence) -> list[date]:
    """Without `State.now`, any full date in the prompt may be today's."""
    if now := evidence.state.now:
        return as_dates([Day(now.month, now.day, now.year)])
    return as_dates(day for day in days_in(fold(evidence.state.instructions)) if day.year)[:4]


def known_dates(evidence: Evidence) -> list[date]:
    """Today, then the dates of the evidence. One with no year is taken to be in today's."""
    days = [day for source in evidence.sources() for day in source.index(days_in)]
    today = evidence.index(todays)
    years = [day.year for day in today] + [day.year for day in days if day.year]
    dated = as_dates(day._replace(year=day.year or next(iter(years), 2000)) for day in days)
    # "The 25th" is this month's.
    dated += as_dates(
        Day(now.month, day, now.year)
        for now in today[:1]
        for day in sorted(evidence.written.index(days_of_month_in))
    )
    stamps = [moment.date() for moment in evidence.written.index(unix_times_in)]
    return list(dict.fromkeys([*today, *dated, *stamps]))


def as_dates(days: Iterable[Day]) -> list[date]:
    """Those that exist, leaving out stand-ins for "never" such as 9999-12-31."""
    dates = []
    for month, day, year in days:
        with suppress(ValueError):
            if year and 1000 < year < 3000:
                dates.append(date(year, month, day))
    return dates


def _position(name: str, names: tuple[str, ...]) -> int:
    return [full[:3] for full in names].index(name[:3])
