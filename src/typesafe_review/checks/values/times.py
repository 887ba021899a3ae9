"""Times of day in the reply."""

import re
from collections.abc import Iterable, Iterator
from itertools import combinations

from ...core.lazy import lazy
from .calendar import unix_times_in
from .clock import (
    HOUR_CLOSE,
    HOUR_LEAD,
    MINUTES_A_DAY,
    TIME,
    known_times,
    present_times,
    readings,
    times_in,
)
from .evidence import Evidence
from .figures import DAY, known_durations
from .misplaced import Owners
from .reply import Kind, Reply, Value

_RANGE_START = re.compile(
    r" ?(?:-|to|and|or|until) ?\d\d?(?::\d\d| \d\d)?(?: ?[ap]\.?m\b| in the| o'c)"
)
_LEVEL = re.compile(r"\b(?:capped|rated|you're|still|stays?|up|down|set|now|are) \w+ $")
_ON_OFFER = re.compile(
    r"\b(?:i have|i've got|there(?:'s| is| are)|available|opening|slots?|booked|set for"
    r"|we (?:open|close) at)\b"
)
_WORKED_OUT = re.compile(
    r"\b(?:by|before|until|till|so|done|finish\w*|end\w*|arrive|to \d)|\d ?- ?\d"
)
_ZONE = re.compile(
    r"\b(?:([ecmp])[sd]?t|(e)astern|(c)entral time|(m)ountain time|(p)acific"
    r"|(utc|gmt|bst|ces?t|ist|jst|aes?t|your (?:local )?time|time ?zone)"
    r"|(?:america|europe|asia|australia)/(\w+))\b"
    r"|\dt\d\d:[\d:.]+(z|[+-]\d\d:?\d\d)\b"
)
_NOT_LOCAL = {"z", "utc", "+00:00", "your time", "your local time"}
_WINDOW = re.compile(r"\d ?(?:[ap]m)? ?(?:-|to|until) ?\d\d?(?::\d\d| ?[ap]m)|\"(?:end|close)")
_PLAIN_TIME = re.compile(r"\d:\d\d|\d ?[ap]\.?m\b")
_MOST_OPERANDS = 16


def invented(reply: Reply, evidence: Evidence) -> Iterator[Value]:
    if reply.has_digits:
        times, owners = Times(reply, evidence), Owners(reply, evidence)
        for match in reply.hide([match for match in reply.find(TIME) if _is_time(match, reply)]):
            if not times.has(readings(match), *match.span()):
                yield Value(Kind.TIME, *match.span())
            elif owner := wrong_owner(readings(match), *match.span(), owners):
                yield Value(Kind.TIME, *match.span(), owner)


def wrong_owner(times: set[int], start: int, end: int, owners: Owners) -> str:
    return owners.wrong(
        start, end, lambda text: not times.isdisjoint(times_in(text)), _PLAIN_TIME.search
    )


def _is_time(match: re.Match[str], reply: Reply) -> bool:
    if int(match["hour"]) > 24:
        return False
    if match["suffix"] or match["mark"] == ":" or match["way"] == "past":
        return True
    before, after = reply.before(match.start()), reply.after(match.end())
    if match["shift"] == "quarter" or _RANGE_START.match(after):
        return True
    if match["shift"] in ("20", "25") and int(match["hour"]) <= 12:  # no range runs backwards
        return True
    # A bare "two thirty" may be a price as well, so it is left to be read as an amount.
    return bool(
        not match["mark"]
        and int(match["hour"]) <= 12
        and HOUR_LEAD.search(before)
        and HOUR_CLOSE.match(after)
        and not _LEVEL.search(before)
    )


class Times:
    """The times that the evidence gives or leads to."""

    def __init__(self, reply: Reply, evidence: Evidence) -> None:
        self._reply = reply
        self._evidence = evidence

    def has(self, times: set[int], start: int, end: int) -> bool:
        """Whether any reading of the time at this place in the reply is supported."""
        reply, records = self._reply, self._evidence.looked_up
        # The usual case needs no parsing.
        if any(self._evidence.written.holds(text) for time in times for text in _spellings(time)):
            return True
        if reply.is_hedged(start, end):
            slack = 20 if min(times) % 30 == 0 else 5
            times = _moved(times, range(slack + 1))
        if not times.isdisjoint(self._known) or not times.isdisjoint(self._converted):
            return True
        sentence = reply.sentence(start)
        is_slot = _ON_OFFER.search(sentence) and not _WORKED_OUT.search(sentence)
        if not is_slot and not times.isdisjoint(self._worked_out):
            return True
        # An agent may propose any time, unless it has looked up which ones are free.
        return reply.is_advice(start) or (
            reply.is_question(start)
            and (not records.index(times_in) or bool(records.index(_WINDOW.search)))
        )

    @lazy
    def _known(self) -> list[int]:
        return self._evidence.index(known_times)

    @lazy
    def _converted(self) -> set[int]:
        """The known times in every zone, if there is more than one zone in play."""
        written = self._evidence.written
        found = _ZONE.findall(self._reply.lower) + written.index(_ZONE.findall)
        zones = {"".join(groups) for groups in found}
        if len(zones) < 2 and zones.isdisjoint(_NOT_LOCAL) and not written.index(unix_times_in):
            return set(self._known)
        step = 30 if re.search(r"\bist\b|india|kolkata", self._reply.lower + written.text) else 60
        return _moved(self._known, range(0, MINUTES_A_DAY, step))

    @lazy
    def _worked_out(self) -> set[int]:
        """A known time moved by a known duration, as for boarding or the end of a visit."""
        durations = known_durations(self._reply.text, self._evidence)
        minutes = [round(seconds / 60) for seconds in durations if seconds < DAY][:_MOST_OPERANDS]
        minutes += [a + b for a, b in combinations(minutes[:4], 2)]
        bases = set(self._converted)
        if len(self._known) > _MOST_OPERANDS:  # with so many, only those under discussion
            said = [message.text.lower() for message in self._evidence.messages[:2]]
            bases &= {*times_in("\n".join([self._reply.lower, *said]))}
            bases.update(self._evidence.index(present_times))
        return _moved(bases, minutes)


def _spellings(time: int) -> Iterator[str]:
    hour, minute = divmod(time, 60)
    yield from (f"{lead}{hour:02}:{minute:02}" for lead in '"t')
    yield f'"{hour}:{minute:02}"'
    if not 0 < hour < 13:
        yield f" {hour:02}:{minute:02}"
    short = f"{hour % 12 or 12}:{minute:02}".removesuffix(":00")
    yield from (f"{lead}{short} {'ap'[hour // 12]}m" for lead in '" ')


def _moved(times: Iterable[int], shifts: Iterable[int]) -> set[int]:
    """Each time, earlier and later by each number of minutes."""
    both_ways = [sign * shift for shift in shifts for sign in (1, -1)]
    return {(time + shift) % MINUTES_A_DAY for time in times for shift in both_ways}
