"""Reads times of day in text, as minutes after midnight."""

import re

from ..language import MONTH_NAME
from .calendar import unix_times_in
from .evidence import Evidence, fold

MINUTES_A_DAY = 24 * 60

TIME = re.compile(
    r"""(?=[\dhq])(?<![\d$£€.:])(?:(?<![a-z])|(?<=\dt))
    (?:(?P<shift>half|quarter|5|10|20|25)(?:[ ]minutes)?[ ](?P<way>past|after|to|till)[ ]
      |(?P<half_past>half[ ]))?
    (?P<hour>[012]?\d) (?:(?P<mark>[:.h -])(?P<minute>[0-5]\d|0[ ]\d)(?::\d\d(?:\.\d+)?)?)? (?!\d)
    (?P<suffix>[ ]?(?P<half>[ap])(?:\.m\b\.?|\.?[ ]?m\b)(?![ ]i\b)
      |(?:[ ]o'?clock)?[ ](?:in[ ]the|this|tomorrow|that|at|\w+day)
       [ ](?P<part>morning|afternoon|evening|night)
      |[ ]tonight|[ ]?o'?clock)?""",
    re.VERBOSE,
)
# What stands before and after an hour that is given alone: "at 7 tomorrow".
HOUR_LEAD = re.compile(r"\b(?:at|until|till|by|around|from|before|after) (?:about |around )?$")
HOUR_CLOSE = re.compile(
    r"$|[,.!?;\n\"](?!\d| \d)| (?:on|today|tomorrow|this|next|sharp|with|\w+day)\b"
)
_NOT_AN_HOUR = re.compile(rf"(?:(?<![:.])\d\d-|{MONTH_NAME} |[^\s\"-])$")
_COUNTS_SOMETHING = re.compile(rf"st|nd|rd|th|%|[.,/]\d| ?(?:\w{{2,}}s\b|k?[gm]\b|{MONTH_NAME})")
_HOUR_FIELD = re.compile(r"hour|open|clos|time|start|end|slot")
_MILITARY = re.compile(r"(?:time\w*\": \"?|at |\d\d00-|\b(?=\d{4}-\d\d00))([012]?\d)([0-5]\d)\b")
_NAMED = {"noon": 720, "midday": 720, "midnight": 0, "23:59": 0}
_HALVES = {"morning": "a", "afternoon": "p", "evening": "p"}


def on_the_clock(hour: int, minute: int, half: str = "") -> set[int]:
    """What an hour and minute can mean. `half` is "a" or "p" when that is known."""
    if hour > 12 or hour == 0:
        return {(hour * 60 + minute) % MINUTES_A_DAY}
    offsets = {"a": [0], "p": [720], "": [0, 720]}[half]
    return {(hour % 12 * 60 + minute + offset) % MINUTES_A_DAY for offset in offsets}


def readings(match: re.Match[str]) -> set[int]:
    """What a match of `TIME` can mean."""
    hour, minute = int(match["hour"]), int((match["minute"] or "0").replace(" ", ""))
    half = match["half"] or _HALVES.get(match["part"]) or ("a" if match["hour"][0] == "0" else "")
    times: set[int] = set()
    if match["mark"] == "-" or match["way"] == "to":  # "9-11 am" and "5 to 7 pm" are ranges too
        times = on_the_clock(minute if 0 < minute <= 24 else hour, 0, half)
    if match["half_past"]:
        minute += 30
    elif match["shift"]:
        shift = {"half": 30, "quarter": 15}.get(match["shift"]) or int(match["shift"])
        minute += -shift if match["way"] in ("to", "till") else shift
    return times | on_the_clock(hour, minute, half)


def times_in(text: str) -> list[int]:
    """In the order of the text."""
    times: list[int] = []
    seen: set[str] = set()
    for match in TIME.finditer(text):
        if match[0] in seen:
            continue
        is_plain = match["suffix"] or match["shift"] or match["half_past"]
        if is_plain or match["mark"] in (":", "h", " "):
            times += readings(match)
        elif _is_hour(text, match):
            times += readings(match)
            times += on_the_clock(int(match["hour"]), 0) if match["mark"] == "-" else ()
        else:
            continue
        seen.add(match[0])
    for hour, minute in _MILITARY.findall(text):
        times += on_the_clock(int(hour), int(minute))
    times += [time for name, time in _NAMED.items() if re.search(rf"{name}(?<!afternoon)", text)]
    return list(dict.fromkeys(times))


def known_times(evidence: Evidence) -> list[int]:
    times = [time for source in evidence.sources() for time in source.index(times_in)]
    times += [t.hour * 60 + t.minute for t in evidence.written.index(unix_times_in)]
    return list(dict.fromkeys([*times, *evidence.index(present_times)]))


def present_times(evidence: Evidence) -> list[int]:
    """What the time is now, by `State.now` or by the prompt."""
    if now := evidence.state.now:
        return [now.hour * 60 + now.minute]
    prompt = fold(evidence.state.instructions)
    told = re.findall(r"(?:time is|\btime:|\bnow\b|current|\bit is|\bit's|today)(.{0,60})", prompt)
    return [time for text in told[:8] for time in times_in(text)[:2]]


def _is_hour(text: str, match: re.Match[str]) -> bool:
    """Takes "at 7", "open 9-5" and `"hour": 14`, but not a count or a piece of a date."""
    before = text[max(0, match.start() - 16) : match.start()]
    if before.endswith(('": ', '": "', '":', '":"')):
        return bool(_HOUR_FIELD.search(before))
    if HOUR_LEAD.search(before) and HOUR_CLOSE.match(text, match.end()):
        return True
    return not _NOT_AN_HOUR.search(before) and (
        text.startswith(" works", match.end()) or not _COUNTS_SOMETHING.match(text, match.end())
    )
