"""Times of day, as minutes after midnight."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice

from .dates import timestamps
from .evidence import Evidence
from .figures import DAY, known_durations
from .reply import Kind, Reply, Value

_DAY = 24 * 60
_HALF = (
    r" ?(?P<half>[ap])(?:\.m\b\.?|\.? ?m\b)(?! i\b)"
    r"|(?: o'?clock)? (?:in the|this|tomorrow|that|at|\w+day) (?P<part>morning|afternoon|evening|night)"
    r"| (?P<tonight>tonight)| ?(?P<oclock>o'?clock)"
)
_TIME = re.compile(
    r"(?=[\dhq])(?<![\d$£€.:])(?:(?<![a-z])|(?<=\dt))"
    r"(?:(?P<shift>half|quarter|5|10|20|25)(?: minutes)? (?P<way>past|after|to|till) |(?P<halb>half ))?"
    r"(?P<hour>[012]?\d)(?:(?P<mark>[:.h -])(?P<minute>[0-5]\d|0 \d)(?::\d\d(?:\.\d+)?)?)?(?!\d)"
    rf"(?:{_HALF})?"
)
_NAMED = {"noon": 720, "midday": 720, "midnight": 0}
_LEAD = re.compile(r"\b(?:at|until|till|by|around|from|before|after) (?:about |around |an? )?$")
_CLOSE = re.compile(r"$|[,.!?;](?!\d| \d)| (?:on|today|tomorrow|this|next|sharp|with|\w+day)\b")
_RANGE_START = re.compile(
    r" ?(?:-|to|and|or|until) ?\d\d?(?::\d\d| \d\d)?(?: ?[ap]\.?m| in the| o'c)"
)
_ZONE = re.compile(
    r"\b(?:([ecmp])[sd]?t|(e)astern|(c)entral time|(m)ountain time|(p)acific|(utc|gmt|bst|ces?t|ist"
    r"|jst|aes?t|your (?:local )?time)|(?:america|europe|asia|australia)/(\w+))\b"
    r"|:\d\d(?:\.\d+)?(z|[+-]\d\d:?\d\d)\b"
)
_WINDOW = re.compile(r"\d ?(?:[ap]m)? ?(?:-|to|until) ?\d\d?(?::\d\d| ?[ap]m)|\"(?:end|close)")
_MOST_BASES = 16


def invented(reply: Reply, evidence: Evidence) -> Iterator[Value]:
    if not reply.has_digits:
        return
    matches = reply.hide([match for match in reply.find(_TIME) if _is_time(match, reply)])
    clock = _Clock(reply, evidence)
    for match in matches:
        if not clock.supports(match):
            yield Value(Kind.TIME, *match.span())


def known_times(evidence: Evidence) -> set[int]:
    times = {time for source in evidence.sources() for time in source.index(_times_in)}
    moments = [*evidence.written.index(timestamps), *filter(None, [evidence.state.now])]
    return times | {moment.hour * 60 + moment.minute for moment in moments}


def _has_half(match: re.Match[str]) -> bool:
    return bool(match["half"] or match["part"] or match["tonight"] or match["oclock"])


def _is_time(match: re.Match[str], reply: Reply) -> bool:
    if int(match["hour"]) > 24:
        return False
    if _has_half(match) or match["mark"] == ":" or match["way"] == "past":
        return not re.search(r"\d[ -]$", reply.before(match.start(), 2)) or match["mark"] != " "
    if match["shift"] == "quarter":
        return True
    after = reply.after(match.end())
    if _RANGE_START.match(after):
        return True
    # "two thirty" may be a price as well, so `amounts` reads it both ways.
    return bool(
        not match["mark"]
        and int(match["hour"]) <= 12
        and _LEAD.search(reply.before(match.start()))
        and _CLOSE.match(after)
        and (match["shift"] or match["halb"] or not evident_count(match, reply))
    )


def evident_count(match: re.Match[str], reply: Reply) -> bool:
    return bool(
        re.search(
            r"(?:capped|rated|you're|still|stays?|up|down) \w+ $", reply.before(match.start())
        )
    )


def readings(hour: int, minute: int, half: str = "") -> set[int]:
    """What a clock time can mean. `half` is "a" or "p" when that is known."""
    if hour > 12 or hour == 0:
        return {(hour * 60 + minute) % _DAY}
    offsets = {"a": [0], "p": [720], "": [0, 720]}[half]
    return {(hour % 12 * 60 + minute + offset) % _DAY for offset in offsets}


def _readings(match: re.Match[str]) -> set[int]:
    hour, minute = int(match["hour"]), int((match["minute"] or "0").replace(" ", ""))
    half = match["half"] or {"morning": "a", "afternoon": "p", "evening": "p"}.get(
        match["part"], ""
    )
    if not half and match["hour"][0] == "0":
        half = "a"
    times = set()
    if match["mark"] == "-" or match["way"] == "to":  # "9-11 am" and "5 to 7 pm" are ranges too
        times = readings(minute if match["mark"] == "-" and minute <= 12 else hour, 0, half)
    if match["shift"] or match["halb"]:
        shift = {"half": 30, "quarter": 15, None: 30}.get(match["shift"]) or int(match["shift"])
        minute += -shift if match["way"] in ("to", "till") else shift
    return times | readings(hour, minute, half)


def _times_in(text: str) -> set[int]:
    times = {time for word, time in _NAMED.items() if word in text}
    seen = set()
    for match in _TIME.finditer(text):
        if match["mark"] not in (None, "-") or match["shift"] or match["halb"] or _has_half(match):
            if match[0] not in seen:
                seen.add(match[0])
                times |= _readings(match)
        elif _is_bare_hour(text, match):
            times |= readings(int(match["hour"]), 0) | _readings(match)
    for hour, minute in re.findall(r"(?:time\w*\": \"?|at |\d\d00-)([012]?\d)([0-5]\d)\b", text):
        times |= readings(int(hour), int(minute))
    return times


def _is_bare_hour(text: str, match: re.Match[str]) -> bool:
    """ "at 7", "open 9-5" and `"hour": 14`, but not the pieces of a date or a price."""
    before = text[max(0, match.start() - 16) : match.start()]
    if before.endswith('": ') or before.endswith('": "'):
        return any(word in before for word in ("hour", "open", "clos", "time", "start", "end"))
    return not re.search(r"\d\d-$", before) and (not before or before[-1] in " \n-")


class _Clock:
    def __init__(self, reply: Reply, evidence: Evidence) -> None:
        self._reply = reply
        self._evidence = evidence

    def supports(self, match: re.Match[str]) -> bool:
        times = _readings(match)
        if self._is_written(times) or not times.isdisjoint(self._known):
            return True
        return self.follows(times, *match.span())

    def follows(self, times: set[int], start: int, end: int) -> bool:
        reply = self._reply
        if reply.is_hedged(start, end):
            times = {(t + d) % _DAY for t in times for d in range(-7, 8)} | {
                (t + d) % _DAY for t in times if t % 60 == 0 for d in range(-15, 16)
            }
        if not times.isdisjoint(self._derived) or reply.is_advice(start):
            return True
        # An agent may propose any time, unless it has looked up which ones are free.
        records = self._evidence.looked_up
        return reply.is_question(start) and (
            not records.index(_times_in) or bool(records.index(_WINDOW.search))
        )

    def _is_written(self, times: set[int]) -> bool:
        """The usual case, a 24-hour time in a result, without reading every time there is."""
        records = self._evidence.looked_up
        return any(
            records.holds(f"{lead}{time // 60:02}:{time % 60:02}")
            for time in times
            for lead in '"t '
        )

    @cached_property
    def _known(self) -> set[int]:
        return self._evidence.index(known_times)

    @cached_property
    def _derived(self) -> set[int]:
        """Known times in another zone, or moved by a known duration."""
        known = self._known
        times = set(known)
        if self._zones_differ:
            step = 30 if self._evidence.mentions("ist", "india", "kolkata") else 60
            times = {(t + shift) % _DAY for t in known for shift in range(0, _DAY, step)}
        durations = known_durations(self._reply.text, self._evidence)
        minutes = {round(seconds / 60) for seconds in durations if seconds < DAY}
        if len(known) > _MOST_BASES:  # with so many, only the ones that the reply is about
            said = _times_in(
                "\n".join([self._reply.lower, self._evidence.state.instructions[:4000]])
            )
            known = set(islice(known & said, _MOST_BASES))
            if now := self._evidence.state.now:
                known.add(now.hour * 60 + now.minute)
        return times | {(t + sign * m) % _DAY for t in known for m in minutes for sign in (1, -1)}

    @property
    def _zones_differ(self) -> bool:
        text = f"{self._reply.lower}\n{self._evidence.written.text}"
        zones = {"".join(groups) for groups in _ZONE.findall(text)}
        return (
            len(zones) > 1
            or not zones.isdisjoint({"z", "utc", "+00:00", "your time", "your local time"})
            or bool(self._evidence.written.index(timestamps))
        )
