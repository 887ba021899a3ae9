"""Dates and weekdays."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from .evidence import Evidence, fold
from .figures import DAY, MONTH, YEAR, known_durations
from .reply import Kind, Reply, Value

MONTHS = (
    "january february march april may june july august september october november december"
).split()
WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()

_MONTH = "(?:" + "|".join(f"{m[:3]}(?:{m[3:]})?" for m in MONTHS) + r"|sept)\b"
_DAY = r"[0-3]?\d(?!\d|:\d)"
_TH = "(?:st|nd|rd|th)"
_YEAR = r"(?:,? (?P<{}>(?:19|20) ?\d\d)\b)?"
_DATE = re.compile(
    r"(?=[\dadfjmnos])(?<![a-z\d$£€.])(?:(?P<y1>\d{4})[-/.](?P<m1>\d\d?)[-/.](?P<d1>\d\d?)(?!\d)"
    rf"|(?P<m2>{_MONTH})\.? (?:the )?(?P<d2>{_DAY}){_TH}?\b(?! ?[ap]\.?m\b)"
    rf"(?: ?(?:-|to|through|and|or) ?(?:the )?(?P<last>{_DAY}){_TH}?\b(?! ?[ap]\.?m\b| {_MONTH}))?"
    rf"{_YEAR.format('y2')}"
    rf"|(?:(?P<first>{_DAY}){_TH}? ?(?:-|to|and|or) ?(?:the )?)?"
    rf"(?P<d3>{_DAY}){_TH}?(?: of |[ -])?(?P<m3>{_MONTH}){_YEAR.format('y3')}"
    r"|(?P<a>\d\d?)(?P<mark>[/.-])(?P<b>\d\d?)(?:(?P=mark)(?P<y4>\d{4}|(?<=/)\d\d)|(?<!\.\d)(?<!\.\d\d))"
    r"(?![\d/]|[.-]\d))"
)
_ORDINAL = re.compile(rf"\b({_DAY}){_TH}\b")
_DAY_ALONE = re.compile(
    rf"(?:(?<=\bon )|(?<=day )|(?<=day, )|(?<=\bby )|(?<=until ))the ({_DAY}){_TH}"
    r"(?=[,.!?]| (?:at|of|and|from|between)\b|$)"
)
_DAY_NAME = re.compile(rf"\b(?:{'|'.join(WEEKDAYS)}|tomorrow)\b")
_SHORT_WEEKDAY = r"\b(mon|tue|wed|thu|fri|sat|sun)(?:s|rs?|(?:s|nes|rs|ur)?days?)?\b"
_WEEK_SPAN = re.compile(rf"{_SHORT_WEEKDAY}(?: ?(?:-|to|through) ?{_SHORT_WEEKDAY})?")
_SCHEDULED = re.compile(
    r"\b(?:arriv|deliver|due\b|booked|schedul|expected|set for|confirmed|renews|expires|ships|ready"
    r"|(?:appointment|reservation|booking|flight|visit|pickup)\b.{0,30} (?:is|leaves|departs)\b)"
)
_TIMESTAMP = re.compile(r"[: ](1[5-9]\d{8})(?:\d{3})?\b")
_HOLIDAYS = {"christmas": [(12, 24), (12, 25)], "halloween": [(10, 31)], "year": [(12, 31), (1, 1)]}
_MOST_BASES = 12


class Day(NamedTuple):
    month: int
    day: int
    year: int | None = None


def invented(reply: Reply, evidence: Evidence) -> Iterator[Value]:
    calendar = _Calendar(reply, evidence)
    if reply.has_digits:
        for match in reply.hide([m for m in reply.find(_DATE) if _is_date(m, reply)]):
            if not calendar.supports(match):
                yield Value(Kind.DATE, *match.span())
        for match in reply.take(_DAY_ALONE):
            if not calendar.supports_day_alone(int(match[1]), match.start()):
                yield Value(Kind.DATE, *match.span())
    for match in reply.take(_DAY_NAME):
        if not calendar.supports_day_name(match[0], match.start()):
            yield Value(Kind.DATE, *match.span())


def timestamps(text: str) -> list[datetime]:
    """What looks like Unix time."""
    return [datetime.fromtimestamp(int(stamp), UTC) for stamp in set(_TIMESTAMP.findall(text))]


def known_dates(evidence: Evidence) -> list[date]:
    """The dates of the evidence, and today. One with no year is taken to be in today's."""
    days = [day for source in evidence.sources() for day in source.index(_days_in)]
    today = evidence.index(_todays)
    year = next((day.year for day in (*today, *days) if day.year), 2000)
    stamps = [moment.date() for moment in evidence.written.index(timestamps)]
    return list(dict.fromkeys([*today, *_dates(days, year), *stamps]))


def _todays(evidence: Evidence) -> list[date]:
    """Any full date in the prompt may be today's."""
    if now := evidence.state.now:
        return [now.date()]
    return _dates([day for day in _days_in(fold(evidence.state.instructions)) if day.year], 0)[:4]


def _dates(days: list[Day], year: int) -> list[date]:
    dates = []
    for day in days:
        with suppress(ValueError):
            dates.append(date(day.year or year, day.month, day.day))
    return [day for day in dates if 1000 < day.year < 3000]


def _is_date(match: re.Match[str], reply: Reply) -> bool:
    if match["a"] and not match["y4"]:  # "24/7", "4/5 stars" and "3-5 days" are no dates
        return match["mark"] == "/" and bool(
            re.search(r"\b(?:on|by|day,?) $", reply.before(match.start()))
        )
    for month in ("m2", "m3"):
        if match[month] in ("may", "march") and reply.text[match.start(month)].islower():
            return False
    return bool(_readings(match))


def _readings(match: re.Match[str]) -> list[Day]:
    """Two for "3/4", which is read one way in America and the other elsewhere."""
    written = match["y1"] or match["y2"] or match["y3"] or match["y4"]
    year = int(written.replace(" ", "").rjust(4, "_").replace("__", "20")) if written else None
    if match["a"]:
        a, b = int(match["a"]), int(match["b"])
        days = [Day(a, b, year), Day(b, a, year)]
    else:
        name = match["m2"] or match["m3"]
        month = [m[:3] for m in MONTHS].index(name[:3]) + 1 if name else int(match["m1"])
        days = [Day(month, int(match["d1"] or match["d2"] or match["d3"]), year)]
    return [day for day in days if 1 <= day.month <= 12 and 1 <= day.day <= 31]


def _days_in(text: str) -> list[Day]:
    days: list[Day] = []
    for match in {match[0]: match for match in _DATE.finditer(text)}.values():
        if match["mark"] != "-" or match["y4"]:
            readings = _readings(match)
            days += readings
            if other := match["first"] or match["last"]:
                days += [day._replace(day=int(other)) for day in readings]
    for year, month, day in re.findall(r"\b(20\d\d)([01]\d)([0-3]\d)(?!\d)", text):
        days.append(Day(int(month), int(day), int(year)))
    return days


def _days_alone(text: str) -> set[int]:
    """Days given with no month, as in "the 22nd" or `"billing_day": 15`."""
    text = _DATE.sub("", text)
    return set(
        map(int, _ORDINAL.findall(text) + re.findall(r"day\w{0,9}(?<!days)\": \"?(\d\d?)\b", text))
    )


def _weekdays_in(text: str) -> set[int]:
    short = [name[:3] for name in WEEKDAYS]
    days = {5, 6} if "weekend" in text else set()
    for first, last in set(_WEEK_SPAN.findall(text)):
        start = short.index(first)
        days |= {(start + n) % 7 for n in range((short.index(last or first) - start) % 7 + 1)}
    return days


class _Calendar:
    def __init__(self, reply: Reply, evidence: Evidence) -> None:
        self._reply = reply
        self._evidence = evidence

    def supports(self, match: re.Match[str]) -> bool:
        days = {(day.month, day.day) for day in _readings(match)}
        return (
            any(self._evidence.written.holds(f"-{month:02}-{day:02}") for month, day in days)
            or not days.isdisjoint(self._known)
            or any(day in self._days_alone for _, day in days)
            or not days.isdisjoint(self._derived)
            or self._is_open(match.start())
        )

    def supports_day_alone(self, day: int, place: int) -> bool:
        return (
            day in self._days_alone
            or any((month, day) in self._known for month in range(1, 13))
            or any((month, day) in self._derived for month in range(1, 13))
            or self._is_open(place)
        )

    def supports_day_name(self, name: str, place: int) -> bool:
        """Only a day given for something that a result has put a date on can be wrong."""
        evidence = self._evidence
        if not _SCHEDULED.search(self._reply.sentence(place)) or self._reply.is_question(place):
            return True
        if not evidence.looked_up.index(self._dated):
            return True
        if name == "tomorrow":
            return (
                evidence.mentions(name)
                or not self._today
                or any(day + timedelta(1) in self._reachable for day in self._today)
            )
        weekday = WEEKDAYS.index(name)
        return weekday in self._named_weekdays or weekday in self._reachable_weekdays

    @staticmethod
    def _dated(text: str) -> bool:
        return bool(re.search(r"\d{4}-\d\d-\d\d", text))

    def _is_open(self, place: int) -> bool:
        """Whether the date is a proposal, or rests on a today that we were not told."""
        if self._reply.is_advice(place):
            return True
        if self._reply.is_question(place) and not self._evidence.looked_up.index(_days_in):
            return True
        return (
            not self._today
            and self._speaks_relatively
            and not self._evidence.looked_up.index(self._dated)
        )

    @cached_property
    def _speaks_relatively(self) -> bool:
        words = ("today", "tonight", "tomorrow", "yesterday", "week", "weekend", "days", "weeks")
        return self._evidence.mentions(*words, *WEEKDAYS)

    @cached_property
    def _today(self) -> list[date]:
        return self._evidence.index(_todays)

    @cached_property
    def _known(self) -> set[tuple[int, int]]:
        known = {(day.month, day.day) for day in self._evidence.index(known_dates)}
        for word, days in _HOLIDAYS.items():
            if self._evidence.written.holds(word if word != "year" else "new year"):
                known.update(days)
        return known | {(day.month, day.day) for day in self._evidence.written.index(_days_in)}

    @cached_property
    def _days_alone(self) -> set[int]:
        return {day for source in self._evidence.sources() for day in source.index(_days_alone)}

    @cached_property
    def _talk(self) -> str:
        """Where a relative date can stand: not in the prompt, whose weekdays are opening hours."""
        said = (message.text for message in self._evidence.messages)
        return "\n".join([self._evidence.looked_up.text, *map(fold, said)])

    @cached_property
    def _named_weekdays(self) -> set[int]:
        return _weekdays_in(self._talk)

    @cached_property
    def _reachable_weekdays(self) -> set[int]:
        return {day.weekday() for day in self._reachable}

    @cached_property
    def _derived(self) -> set[tuple[int, int]]:
        return {(day.month, day.day) for day in self._reachable}

    @cached_property
    def _reachable(self) -> set[date]:
        known = self._evidence.index(known_dates)
        dates = {*known, *self._relative()}
        steps = sorted(known_durations(self._reply.text, self._evidence))
        steps = [seconds for seconds in steps if DAY <= seconds <= 100 * YEAR][:_MOST_BASES]
        if self._evidence.mentions("monthly", "month"):
            steps.append(MONTH)
        for base in islice(known, _MOST_BASES):
            for seconds in steps:
                dates.update(self._moved(base, seconds))
        if re.search(r"t(?:0[0-7]|1[4-9]|2\d):[\d:.]+(?:z|\+00)", self._talk) or timestamps(
            self._talk
        ):
            dates |= {day + timedelta(shift) for day in known for shift in (-1, 1)}  # from UTC
        return dates

    def _relative(self) -> Iterator[date]:
        talk = f"{self._talk}\n{self._reply.lower}"
        shifts = {"tomorrow": [1], "day after": [2], "yesterday": [-1], "last night": [-1]}
        for today in self._today:
            for shift in range(-7, 15):
                day = today + timedelta(shift)
                if day.weekday() in self._named_weekdays or "next week" in self._talk:
                    yield day
            for word, moves in shifts.items():
                if word in (
                    talk
                    if self._reply.has_digits and not self._evidence.looked_up.index(self._dated)
                    else self._talk
                ):
                    yield from (today + timedelta(move) for move in moves)
            first = (today.replace(day=1) + timedelta(32)).replace(day=1)
            if re.search(r"(?:end of (?:the|this)|next) month", talk):
                yield from (first, first - timedelta(1))

    def _moved(self, base: date, seconds: float) -> Iterator[date]:
        days = round(seconds / DAY)
        yield from (base + timedelta(days), base - timedelta(days))
        if seconds % MONTH == 0 or seconds % YEAR == 0:
            years, month = divmod(base.month - 1 + round(seconds / YEAR * 12), 12)
            yield from _dates([Day(month + 1, base.day, base.year + years)], 0)
        if days <= 30 and self._evidence.mentions("business", "working"):
            later = (base + timedelta(n) for n in range(1, 50))
            yield [day for day in later if day.weekday() < 5][days - 1]
