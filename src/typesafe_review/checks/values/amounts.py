"""Prices, counts, percentages, durations and measurements in the reply."""

import re
from collections.abc import Iterator

from .evidence import Evidence
from .figures import CURRENCY, NUMBER, SCALES, Measure, seconds_in, to_float
from .ledger import Amount, Ledger
from .reply import Kind, Reply, Value

_AMOUNT = re.compile(
    rf"(?=[\d$£€¥₹])(?<![\w./])(?P<sign>[$£€¥₹] ?)?(?P<number>{NUMBER})(?![/:]\d|st\b|nd\b|rd\b|th\b)"
    r"(?:[ -](?P<pair>\d\d|0 \d)\b(?![.,]\d|-[a-z]| (?:dollar|minute|hour|day)\b)(?<!-\d\d))?"
    r"(?P<half> and a half)?"
    r"(?: ?(?P<scale>k|thousand|grand|million|billion|(?<=\d)m)\b)?"
    rf"(?: (?P<currency>{CURRENCY})(?:,?(?: and)? (?P<cents>\d\d?)(?: cents?| pence|(?=[.,!?]\D|[.!?]$)))?"
    r"|(?P<percent> ?%| percent| per cent)|(?P<after> ?[€£]))?"
)
_UNIT = re.compile(
    r"(?: ?(?:-|to|or|and) ?\d[\d.]*)?(?P<joint>[ -]?)"
    r"(?:(?:business|working|calendar|more|full|extra|whole)[ -])?(?P<unit>[a-z°%]+)"
)
_SMALLER_UNIT = re.compile(r",? (?:and )?(?:(\d\d?) ?(?:min|m\b)|(a half))")
# Things that the agent counts in its own speech, and words that show a number is not a count.
_NOT_A_CLAIM = re.compile(
    r"(?:(?:quick|simple|easy|main|key|other|good|small) )?"
    r"(?:things?|ways?|steps?|questions?|options?|choices?|reasons?|details?|tips?|ideas?|pieces"
    r"|digits?|characters?|letters?|seconds?|moments?|of\b|times\b)"
)
_NUMBERED = re.compile(
    r"\b(?:last|1st|top|next|option|step|press|dial|number|version|type|out of|these|those|all|the"
    r"|scale of(?: \d to)?|page|section|chapter|port|error|http|[a-z]+os|android|windows|iphone) $"
)
_PRICED = re.compile(r"\b(?:costs?|price|fare|total|comes to)(?: is| of| will be)? $")


def invented(reply: Reply, evidence: Evidence) -> Iterator[Value]:
    if not reply.has_digits:
        return
    amounts = [amount for m in reply.take(_AMOUNT) if (amount := _read(m, reply))]
    for amount in Ledger(reply, evidence).unsupported(amounts):
        if amount.measure is Measure.MONEY:
            yield Value(Kind.PRICE, amount.start, amount.end)
        elif not _is_own_choice(amount, reply):
            yield Value(Kind.FIGURE, amount.start, amount.end)


def _is_own_choice(amount: Amount, reply: Reply) -> bool:
    if reply.is_advice(amount.start):
        return not re.search(
            r"\bthe (?:\w+ )?wait|wait (?:time|is)|wait\b[.,]", reply.sentence(amount.start)
        )
    return reply.is_question(amount.start) and amount.value % 1 == 0 and not amount.spoken


def _read(match: re.Match[str], reply: Reply) -> Amount | None:
    """None for a number that claims nothing."""
    start, end = match.span()
    value = to_float(match["number"]) + (0.5 if match["half"] else 0)
    step = 10.0 ** -len(match["number"].partition(".")[2]) / (2 if match["half"] else 1)
    spoken = None
    if match["pair"]:
        spoken = int(value), int(match["pair"].replace(" ", ""))
        value, step = value + spoken[1] / 100, 0.01
    scale = SCALES.get(match["scale"], 1) if match["scale"] != "m" or match["sign"] else 1
    if match["cents"]:
        value, step = value + int(match["cents"]) / 100, 0.01
    elif (match["currency"] or "").startswith(("cent", "pence")):
        scale = 0.01
    following = _UNIT.match(reply.lower, end)
    unit = following["unit"] if following else ""
    amount = Amount(value * scale, step * scale, Measure.OTHER, start, end, unit, 0, spoken)
    if match["sign"] or match["currency"] or match["after"]:
        return (
            amount._replace(measure=Measure.MONEY, unit=match["currency"] or "") if value else None
        )
    if match["percent"] or unit in ("%", "percent"):
        return amount._replace(measure=Measure.PERCENT) if value not in (0, 100) else None
    if spoken:
        return amount
    before = reply.before(start)
    if following and (seconds := seconds_in(unit)) > 1:
        amount = amount._replace(measure=Measure.DURATION, seconds=seconds, end=following.end())
        if unit[0] == "h" and (rest := _SMALLER_UNIT.match(reply.lower, amount.end)):
            return amount._replace(value=value * 60 + int(rest[1] or 30), step=1, seconds=60)
        ends_longer_one = re.search(r"\d ?(?:hours?|hrs?|h),? (?:and )?$", before)
        return amount if value > 1 and not ends_longer_one else None
    if re.match(CURRENCY, unit) or (_PRICED.search(before) and not unit.endswith("s")):
        return amount._replace(measure=Measure.MONEY)
    is_year = (
        step == 1 and 1000 <= value <= 2100 and "," not in match["number"] and unit[-1:] != "s"
    )
    if (
        (value <= 2 and step == 1 and scale == 1)
        or (is_year and reply.as_written(Value(Kind.FIGURE, start, end)).isdigit())
        or _NUMBERED.search(before)
        or _NOT_A_CLAIM.match(reply.after(end).lstrip(" -"))
    ):
        return None
    return amount
