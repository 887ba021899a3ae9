"""Which numbers of a reply the evidence ought to hold, if they are right."""

import re

from .evidence import Evidence
from .figures import DAY, YEAR, Figure, Measure, figures_in
from .quantities import Quantity
from .reply import Reply
from .wording import is_calculated, subject_of

_FOUND = re.compile(r"\b(?:found|there are|i have|i've got|i see|made) $")
_PLURAL = re.compile(r"(?: (?!to |or |and |on |at |th)[a-z]+){0,2}? [a-z]{2,}s\b(?<!this)")
_SCORED = re.compile(r"\brat(?:ed|es|ing)|\bstars?\b|\bscore")
_COUNTED = re.compile(r"(?: (?:more|extra|other|available|open|new|[a-z]{3,}ed))?[ -]?([a-z]+|°)")
_COUNTED_WITHOUT_S = {"people", "children", "feet", "kg", "km", "gb", "mb", "tb", "mg", "kwh"}
_GRANTED = re.compile(r"\b(?:credit|refund|offer|voucher|discount|goodwill|coupon)")
_LIMIT = re.compile(r"\b(?:up to|at most|maximum(?: of)?|no more than) (.{1,30})")


def is_checkable(quantity: Quantity, reply: Reply, evidence: Evidence) -> bool:
    if _is_within_allowance(quantity, reply, evidence):
        return False
    if _is_a_calendar_fact(quantity, reply, evidence):
        return False
    if quantity.measure is Measure.MONEY or quantity.pair:
        return True
    is_own_choice = reply.is_advice(quantity.start) or reply.is_question(quantity.start)
    if is_own_choice and quantity.step >= 1:
        return False
    if quantity.measure is not Measure.OTHER or is_given_outright(quantity, reply):
        return True
    subject = subject_of(quantity, reply)
    if subject and evidence.looked_up.holds(f'{subject}":'):
        return True  # "your GPA is 3.24" gives a field of a result
    # Numbers are everywhere, so a plain one must count something that the evidence speaks of.
    counted = _COUNTED.match(reply.lower, quantity.end)
    noun = counted[1] if counted else ""
    if noun in ("credit", "credits", "points"):
        return True
    if noun in ("°", "degrees"):
        return evidence.looked_up.holds("temp")
    is_noun = (noun.endswith("s") and len(noun) > 3) or noun in _COUNTED_WITHOUT_S
    return is_noun and (quantity.value >= 100 or evidence.written.holds(noun.removesuffix("s")))


def is_given_outright(quantity: Quantity, reply: Reply) -> bool:
    """A rating, or a tally as in "I found 7 hotels": these are read off, never calculated."""
    if quantity.measure is not Measure.OTHER or quantity.pair:
        return False
    if _SCORED.search(reply.before(quantity.start, 24) + reply.after(quantity.start, 16)):
        return True
    return bool(
        _FOUND.search(reply.before(quantity.start))
        and _PLURAL.match(reply.lower, quantity.end)
        and not is_calculated(quantity, reply)
    )


def _is_a_calendar_fact(quantity: Quantity, reply: Reply, evidence: Evidence) -> bool:
    """A year has twelve months, and "the other six days" are the rest of the week."""
    if quantity.seconds == DAY and quantity.value <= 7:
        return reply.before(quantity.start).endswith(("other ", "all "))
    is_a_year = abs(quantity.value * quantity.seconds - YEAR) <= 5 * DAY
    return is_a_year and "year" in evidence.question


def _is_within_allowance(quantity: Quantity, reply: Reply, evidence: Evidence) -> bool:
    """An agent that may give "up to $10" may offer $5. What it has given shows in a call."""
    sentence = reply.sentence(quantity.start)
    return bool(_GRANTED.search(sentence) and not re.search(r"i've|i have|been", sentence)) and any(
        figure.measure is quantity.measure and quantity.value <= figure.value
        for figure in evidence.index(_allowances)
    )


def _allowances(evidence: Evidence) -> list[Figure]:
    limits = _LIMIT.findall(evidence.state.instructions.lower())
    return [figure for limit in limits[:20] for figure in figures_in(limit)[:1]]
