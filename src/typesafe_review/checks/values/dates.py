"""Dates and weekdays in the reply."""

import re
from collections.abc import Iterator
from datetime import date, timedelta
from itertools import islice

from ...core.lazy import lazy
from ..language import WEEKDAYS
from . import calendar
from .calendar import DATE, ISO_DATE, Day, as_dates, known_dates
from .evidence import Evidence, fold
from .figures import DAY, MONTH, YEAR, known_durations
from .misplaced import Owners
from .reply import Kind, Reply, Value

_DAY_OF_MONTH = re.compile(
    r"the(?:(?<=\bon the)|(?<=day the)|(?<=day, the)|(?<=\bby the)|(?<=until the)|(?<=\bfor the))"
    r" (\d\d?)(?:st|nd|rd|th)(?=[,.!?]| (?:at|of (?:each|every|the month)|and|from|between)\b|$)"
)
_DAY_NAME = re.compile(rf"\b(?:{'|'.join(WEEKDAYS)}|(?:day after )?tomorrow)\b")
_SCHEDULED = re.compile(
    r"\b(?:arriv|deliver|due\b|booked|schedul|expected|set for|confirmed|renews|expires|ships|ready"
    r"|(?:appointment|reservation|booking|flight|visit|pickup)\b.{0,30} (?:is|leaves|departs)\b)"
)
_DEADLINE = re.compile(
    r"\b(?:until|till|by|before|deadline|through|expire\w*|within|between|last day|latest|earliest"
    r"|window|end\w*|later|due|next|renew\w*|expect\w*|around|should|clos\w+|ran out|runs out"
    r"|so|from|after|up to|how late|starting|eligible|would|will|\w+'(?:ll|d))\b"
)
_EARLY_OR_LATE_UTC = re.compile(r"t(?:0[0-7]|1[4-9]|2\d):[\d:.]+(?:z|\+00)")
_ADJACENT = re.compile(r"reopen|resume|back on|(?:day|night|morning|evening) (?:before|after)")
_FROM_TODAY = {"tomorrow": 1, "day after": 2, "yesterday": -1, "last night": -1}
_UNITS = {"day": DAY, "week": 7 * DAY, "fortnight": 14 * DAY, "month": MONTH, "year": YEAR}
_ONE_MORE = re.compile(
    rf"\b(?:another|extra|more|further|additional|(?:by|in) a|a(?= \w+ (?:later|earlier|from)))"
    rf" ({'|'.join(_UNITS)})\b"
)
_CYCLES = {
    r"month|next (?:bill|charge|payment|invoice|statement)": MONTH,
    r"annual|yearly": YEAR,
    r"weekly": 7 * DAY,
}
_HOLIDAYS = {
    "christmas": [(12, 24), (12, 25)],
    "new year": [(12, 31), (1, 1)],
    "end of the year": [(12, 31)],
    "calendar year": [(12, 31), (1, 1)],
    "halloween": [(10, 31)],
    "valentine": [(2, 14)],
}
_MOST_OPERANDS = 12


def invented(reply: Reply, evidence: Evidence) -> Iterator[Value]:
    dates = _Dates(reply, evidence)
    if reply.has_digits:
        for match in reply.hide([m for m in reply.find(DATE) if _is_date(m, reply)]):
            yield from dates.faults([day[:2] for day in calendar.readings(match)], *match.span())
        for match in reply.take(_DAY_OF_MONTH):
            yield from dates.faults([(n, int(match[1])) for n in range(1, 13)], *match.span())
    for match in reply.take(_DAY_NAME):
        if not dates.has_day_called(match[0], match.start()):
            yield Value(Kind.DATE, *match.span())


def _is_date(match: re.Match[str], reply: Reply) -> bool:
    if match["a"] and not match["y4"]:  # "24/7", "4/5 stars" and "3-5 days" are no dates
        lead = reply.before(match.start())
        return match["mark"] == "/" and lead.endswith((" on ", " by ", "day ", "day, "))
    if match[0] == "4th of july":
        return False
    for month in ("m2", "m3"):
        if match[month] in ("may", "march") and reply.text[match.start(month)].islower():
            return False
    return bool(calendar.readings(match))


class _Dates:
    """The dates that the evidence gives or leads to. Years are not compared."""

    def __init__(self, reply: Reply, evidence: Evidence) -> None:
        self._reply = reply
        self._evidence = evidence
        self._reached: dict[bool, set[date]] = {}
        self._owners = Owners(reply, evidence)

    def faults(self, days: list[tuple[int, int]], start: int, end: int) -> Iterator[Value]:
        def holds(text: str) -> bool:
            return any(day[:2] in days for day in calendar.days_in(text)) or any(
                day in calendar.days_of_month_in(text) for _, day in days[:1]
            )

        if not self._has(days, start):
            yield Value(Kind.DATE, start, end)
        elif owner := self._owners.wrong(start, end, holds, calendar.days_in):
            yield Value(Kind.DATE, start, end, owner)

    def _has(self, days: list[tuple[int, int]], place: int) -> bool:
        """Whether any of these pairs of month and day is supported."""
        return (
            any(self._evidence.written.holds(f"-{month:02}-{day:02}") for month, day in days)
            or not self._known.isdisjoint(days)
            or any(day in self._days_of_month for _, day in days)
            or any((day.month, day.day) in days for day in self._reachable(place))
            or self._is_open(place)
        )

    def has_day_called(self, name: str, place: int) -> bool:
        """A weekday or "tomorrow" can be wrong only for something that a result has dated."""
        sentence = self._reply.sentence(place)
        if not _SCHEDULED.search(sentence) or sentence.endswith("?") or not self._records_are_dated:
            return True
        if name in self._talk:
            return True
        if name in WEEKDAYS:
            weekday = WEEKDAYS.index(name)
            return (
                any(day.weekday() == weekday for day in self._evidence.index(known_dates))
                or weekday in self._named_weekdays
                or any(day.weekday() == weekday for day in self._reachable(place))
                or bool(
                    re.search(rf"{name}s|(?:through|to|-) ?{name}|{name} ?(?:thr|to|-)", sentence)
                )
            )
        ahead = timedelta(1 if name == "tomorrow" else 2)
        return not self._todays or any(
            day + ahead in self._reachable(place) for day in self._todays
        )

    def _is_open(self, place: int) -> bool:
        """Whether the date is a proposal, or rests on a today that we were not told."""
        if self._reply.is_advice(place):
            return True
        if self._reply.is_question(place) and not self._evidence.looked_up.index(calendar.days_in):
            return True
        return not self._todays and not self._records_are_dated and self._speaks_relatively

    @lazy
    def _speaks_relatively(self) -> bool:
        return bool(re.search(r"day\b|days\b|tomorrow|tonight|week", self._talk))

    @lazy
    def _records_are_dated(self) -> bool:
        return bool(ISO_DATE.search(self._evidence.looked_up.text))

    @lazy
    def _todays(self) -> list[date]:
        return self._evidence.index(calendar.todays)

    @lazy
    def _known(self) -> set[tuple[int, int]]:
        written = self._evidence.written
        return {
            *((day.month, day.day) for day in self._evidence.index(known_dates)),
            *(day[:2] for day in written.index(calendar.days_in)),
            *(day for name, days in _HOLIDAYS.items() if name in written.text for day in days),
        }

    @lazy
    def _days_of_month(self) -> set[int]:
        sources = self._evidence.sources()
        return {day for source in sources for day in source.index(calendar.days_of_month_in)}

    @lazy
    def _talk(self) -> str:
        """Where a relative date can stand: not in the prompt, whose weekdays are opening hours."""
        said = (message.text for message in self._evidence.messages)
        return "\n".join([self._evidence.looked_up.text, *map(fold, said)])

    @lazy
    def _named_weekdays(self) -> set[int]:
        return calendar.weekdays_in(self._talk)

    def _reachable(self, place: int) -> set[date]:
        """The periods in a prompt, such as 30 days for returns, apply only to a deadline."""
        deadline = bool(
            _DEADLINE.search(f"{self._reply.sentence(place)} {self._evidence.question}")
        )
        if deadline not in self._reached:
            known = self._evidence.index(known_dates)
            dates = {*known, *self._relative()}
            periods = self._periods(deadline)
            for base in known[:_MOST_OPERANDS]:
                for seconds in periods:
                    dates.update(self._moved(base, seconds))
            if not self._records_are_dated:  # "three days from Saturday" ends on Monday or Tuesday
                for base in islice(self._relative(), _MOST_OPERANDS):
                    dates |= {base + timedelta(n // DAY - k) for n in periods for k in (0, 1)}
            if _ADJACENT.search(self._reply.lower):
                dates |= {
                    day + timedelta(n) for day in known[:_MOST_OPERANDS] for n in range(-3, 4)
                }
            if _EARLY_OR_LATE_UTC.search(self._talk) or calendar.unix_times_in(self._talk):
                dates |= {day + timedelta(shift) for day in known for shift in (-1, 1)}
            self._reached[deadline] = dates
        return self._reached[deadline]

    def _periods(self, deadline: bool) -> list[float]:
        durations = known_durations(self._reply.text, self._evidence, instructed=deadline)
        periods = [seconds for seconds in durations if DAY <= seconds <= 100 * YEAR]
        units = _ONE_MORE.findall(f"{self._reply.lower} {self._evidence.question}")
        periods += [_UNITS[unit] for unit in dict.fromkeys(units)]
        if deadline:
            told = f"{self._reply.lower} {self._talk}"
            periods += [seconds for cue, seconds in _CYCLES.items() if re.search(cue, told)]
        return periods[:_MOST_OPERANDS]

    def _relative(self) -> Iterator[date]:
        talk = self._talk
        any_day = re.search(r"day (?:is|would be|will be) ", self._reply.lower) or (
            not self._records_are_dated and re.search(r"(?:this|next) week", talk)
        )
        for today in self._todays:
            nearby = (today + timedelta(shift) for shift in range(-7, 15))

            yield from (day for day in nearby if any_day or day.weekday() in self._named_weekdays)
            yield from (today + timedelta(n) for word, n in _FROM_TODAY.items() if word in talk)
            if not self._records_are_dated:
                yield from (today + timedelta(n) for n in (1, 2, 3) if self._is_named(today, n))
            if re.search(r"(?:end of (?:the|this)|next) month", talk + self._reply.lower):
                first = (today.replace(day=1) + timedelta(32)).replace(day=1)
                yield from (first, first - timedelta(1))

    def _is_named(self, today: date, ahead: int) -> bool:
        """As in "we reopen on Monday, March 8"."""
        name = WEEKDAYS[(today.weekday() + ahead) % 7]
        return name in self._reply.lower or (ahead == 1 and "tomorrow" in self._reply.lower)

    def _moved(self, base: date, seconds: float) -> Iterator[date]:
        days = round(seconds / DAY)
        yield from (base + timedelta(days), base - timedelta(days))
        if seconds % MONTH == 0 or seconds % YEAR == 0:
            years, month = divmod(base.month - 1 + round(seconds / YEAR * 12), 12)
            yield from as_dates([Day(month + 1, base.day, base.year + years)])
        if days <= 30 and self._evidence.mentions("business", "working"):
            later = (base + timedelta(n) for n in range(1, 50))
            yield [day for day in later if day.weekday() < 5][days - 1]
