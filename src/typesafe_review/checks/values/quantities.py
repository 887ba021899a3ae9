"""Reads prices, counts, percentages, durations and measurements in the reply."""

import re
from typing import NamedTuple

from .figures import (
    CURRENCY,
    HOUR,
    MINUTE,
    NUMBER,
    SIGNS,
    UNIT,
    Measure,
    scale_of,
    seconds_in,
    to_float,
)
from .reply import Reply

_QUANTITY = re.compile(
    rf"""(?=[\d{SIGNS}])(?<![\w./]) (?P<sign>[{SIGNS}][ ]?)? (?P<number>{NUMBER})
    (?![/:]\d|\.\d|st\b|nd\b|rd\b|th\b)
    (?:[ ](?P<pair>\d\d|0[ ]\d)\b(?![.,]\d|-[a-z]|[ ](?:dollar|minute|hour|day)\b))?
    (?:(?<=[ ]\d\d)[ ](?P<third>\d\d)\b)?
    (?P<half>[ ]and[ ]a[ ]half)?
    (?:[ ]?(?P<scale>k|thousand|grand|million|billion|(?<=\d)m)\b)?
    (?:[ ](?P<currency>{CURRENCY.pattern}|[€£](?!\d))
       (?:,?(?:[ ]and)?[ ](?P<cents>\d\d?)(?:[ ]cents?|[ ]pence|(?=[.,!?](?!\d)|[ ]an?[ ])))?
     | (?P<percent>[ ]?%|[ ]per[ ]?cent))?""",
    re.VERBOSE,
)
_MINUTES = re.compile(r",? ?(?:and )?(?:(\d\d?) ?(?:min\w*|m\b)|a half)")
# The agent counts these in its own speech, or the number is a name or a manner of speaking.
_NOT_COUNTED = re.compile(
    r"[ -]?(?:(?:quick|simple|easy|main|key|other|good|small|possible|more) )?"
    r"(?:things?|ways?|steps?|questions?|choices?|reasons?|details?|tips?|ideas?|pieces|digits?"
    r"|characters?|letters?|seconds?|moments?|of|times|[gk]|ghz|bit|factor|x)\b|\(k\)"
)
_NOT_A_COUNT = re.compile(
    r"\b(?:last|1st|top|next|option|step|press|dial|number|version|type|out of|these|those|the"
    r"|scale (?:of|from)(?: \d to)?|page|section|chapter|port|error|http|[a-z]+os|android|windows"
    r"|iphone|office|microsoft|form|channel|another|add|adding)[ -]$"
)
_PRICED = re.compile(
    r"\b(?:costs?|price|fare|total|balance|comes to)(?: is| was| of| will be| you)? $"
)


class Quantity(NamedTuple):
    """A number in the reply.

    `step` is what its last digit is worth, and `seconds` the size of a duration's unit. `pair`
    marks one such as "four fifteen", which is 4.15, 415 or a time.
    """

    value: float
    step: float
    measure: Measure
    start: int
    end: int
    seconds: int = 0
    pair: tuple[int, int] | None = None

    def bounds(self, reply: Reply) -> tuple[float, float]:
        """What rounds to this."""
        value, margin = self.value, self.step / 2 + 1e-9
        if reply.is_hedged(self.start, self.end):
            digits = f"{value:.0f}"
            roundness = 10 ** (len(digits) - len(digits.rstrip("0"))) if value % 1 == 0 else 0
            margin = max(self.step, min(value * 0.15, max(roundness, 0 if value % 5 else 5)))
        elif value % 100 == 0:
            margin = max(margin, value * 0.01)
        if reply.before(self.start).rstrip(SIGNS).endswith(("under ", "less than ")):
            return min(value - margin, value * 0.7), value + margin
        return value - margin, value + margin


def quantities_in(reply: Reply) -> list[Quantity]:
    """Those that claim something."""
    quantities: list[Quantity] = []
    for match in reply.take(_QUANTITY):
        is_part_of_last = bool(quantities) and match.start() < quantities[-1].end
        if not is_part_of_last and (quantity := _measured(match, reply)):
            quantities.append(quantity)
    return quantities


def _number(match: re.Match[str]) -> Quantity:
    value = to_float(match["number"])
    step = 10.0 ** -len(match["number"].partition(".")[2])
    pair = (int(value), int(match["pair"].replace(" ", ""))) if match["pair"] else None
    if pair and match["third"]:  # "one thirty-five ten" is 135.10
        pair = pair[0] * 100 + pair[1], int(match["third"])
        value = pair[0]
    if pair or match["cents"]:
        value, step = value + (pair[1] if pair else int(match["cents"])) / 100, 0.01
    elif match["half"]:
        value, step = value + 0.5, 0.5
    scale = scale_of(match["scale"] or "", is_money=bool(match["sign"]))
    if (match["currency"] or "").startswith(("cent", "pence")):
        scale = 0.01
    return Quantity(value * scale, step * scale, Measure.OTHER, *match.span(), pair=pair)


def _measured(match: re.Match[str], reply: Reply) -> Quantity | None:
    quantity = _number(match)
    value, before = quantity.value, reply.before(quantity.start)
    following = UNIT.match(reply.lower, quantity.end)
    unit = following[1] if following else ""
    if not value:
        return None
    if match["sign"] or match["currency"] or CURRENCY.match(unit):
        return quantity._replace(measure=Measure.MONEY)
    if match["percent"] or unit in ("%", "percent"):
        return None if value == 100 else quantity._replace(measure=Measure.PERCENT)
    if quantity.pair:
        return quantity
    if following and seconds_in(unit) > 1:
        return _duration(quantity, following, reply)
    if _PRICED.search(before) and not unit.endswith("s") and value > 2:
        return quantity._replace(measure=Measure.MONEY)
    is_year = re.fullmatch(r"1\d\d\d|20\d\d", reply.as_written(*match.span())) and unit[-1:] != "s"
    if is_year or (value <= 2 and quantity.step == 1) or _NOT_A_COUNT.search(before):
        return None
    return None if _NOT_COUNTED.match(reply.lower, quantity.end) else quantity


def _duration(quantity: Quantity, unit: re.Match[str], reply: Reply) -> Quantity | None:
    is_range = unit[0].lstrip(" -torand")[:1].isdigit()
    end = quantity.end if is_range else unit.end()
    quantity = quantity._replace(measure=Measure.DURATION, seconds=seconds_in(unit[1]), end=end)
    if quantity.seconds == HOUR and (rest := _MINUTES.match(reply.lower, end)):
        minutes = quantity.value * 60 + int(rest[1] or 30)
        return quantity._replace(value=minutes, step=1, seconds=MINUTE, end=rest.end())
    if quantity.seconds == MINUTE and reply.before(quantity.start).endswith("an hour and "):
        return quantity._replace(value=quantity.value + 60)
    # "One day" and "one minute" are figures of speech.
    return None if quantity.value == 1 and not unit[0].startswith(" business") else quantity
