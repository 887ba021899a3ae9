"""Prices, counts, percentages, durations and measurements in the reply."""

import re
from collections.abc import Callable, Iterator

from ...core.reasons import Reason, Unjudged
from .clock import on_the_clock
from .derived import Derived, is_calculated
from .evidence import Evidence
from .figures import Figure, Measure, figures_in, known_figures
from .known import Known
from .quantities import Quantity, quantities_in
from .reply import Kind, Reply, Value
from .times import Times

_LISTED = re.compile(r"^[ \t]*(?:[-*•]|\d+[.)]) |,| or ", re.MULTILINE)
_FOUND = re.compile(r"\b(?:found|there are|i have|i've got|i see|made) $")
_PLURAL = re.compile(r"(?: (?!to |or |and |on |at |th)[a-z]+){0,2}? [a-z]{2,}s\b(?<!this)")

_GRANTED = re.compile(r"\b(?:credit|refund|offer|voucher|discount|goodwill|coupon)")
_LIMIT = re.compile(r"\b(?:up to|at most|maximum(?: of)?|no more than) (.{1,30})")
_SCORED = re.compile(r"\brat(?:ed|es|ing)|\bstars?\b|\bscore")
_COUNTED = re.compile(r"(?: (?:more|extra|other|available|open|new))?[ -]?([a-z]+|°)")
_COUNTED_WITHOUT_S = {"people", "children", "feet", "kg", "km", "gb", "mb", "tb", "mg", "kwh"}
_MOST_STEPS = 4  # from a line to the subtotal, the tax and the total


def invented(reply: Reply, evidence: Evidence) -> Iterator[Value]:
    if not reply.has_digits:
        return
    quantities = quantities_in(reply)
    known, times = Known(reply, evidence), Times(reply, evidence)
    listed = len(_LISTED.findall(reply.text)) + 1

    def is_given(quantity: Quantity) -> bool:
        return (
            known.has_as_written(quantity)
            or _is_time(quantity, times)
            or _is_count(quantity, evidence, listed)
            or known.has(quantity)
        )

    settled, doubtful = _partition(quantities, is_given)
    doubtful = [quantity for quantity in doubtful if _is_checkable(quantity, reply, evidence)]
    if doubtful:
        yield from _underived(doubtful, settled, reply, evidence)


def _underived(
    doubtful: list[Quantity], settled: list[Quantity], reply: Reply, evidence: Evidence
) -> Iterator[Value]:
    derived = Derived(reply, evidence)

    def follows(quantity: Quantity) -> bool:
        return not (_is_tally(quantity, reply) or _is_score(quantity, reply)) and derived.has(
            quantity
        )

    for _ in range(_MOST_STEPS):
        derived.build_on(settled)
        settled, doubtful = _partition(doubtful, follows)
        if not settled:
            break
    for quantity in doubtful:
        if evidence.index(known_figures).cut and is_calculated(quantity, reply):
            raise Unjudged(Reason.TOO_LARGE)
        kind = Kind.PRICE if quantity.measure is Measure.MONEY else Kind.FIGURE
        yield Value(kind, quantity.start, quantity.end)


def _partition(
    quantities: list[Quantity], test: Callable[[Quantity], bool]
) -> tuple[list[Quantity], list[Quantity]]:
    passed: list[Quantity] = []
    failed: list[Quantity] = []
    for quantity in quantities:
        (passed if test(quantity) else failed).append(quantity)
    return passed, failed


def _is_time(quantity: Quantity, times: Times) -> bool:
    """Whether a pair such as "two thirty" is a supported time, or a year."""
    if not quantity.pair or quantity.measure is not Measure.OTHER:
        return False
    hour, minute = quantity.pair
    if hour in (19, 20):
        return True
    is_clock = hour <= 24 and minute < 60
    return is_clock and times.has(on_the_clock(hour, minute), quantity.start, quantity.end)


def _is_count(quantity: Quantity, evidence: Evidence, listed: int) -> bool:
    """Whether it may count the entries of a result, or some of them, or the reply's own list."""
    return (
        quantity.measure is Measure.OTHER
        and quantity.step == 1
        and (quantity.value <= listed or quantity.value <= evidence.longest_list)
    )


def _is_tally(quantity: Quantity, reply: Reply) -> bool:
    """As in "I found 7 hotels", which is counted and not calculated."""
    return bool(
        quantity.measure is Measure.OTHER
        and not quantity.pair
        and _FOUND.search(reply.before(quantity.start))
        and _PLURAL.match(reply.lower, quantity.end)
        and not is_calculated(quantity, reply)
    )


def _is_score(quantity: Quantity, reply: Reply) -> bool:
    around = reply.before(quantity.start, 24) + reply.after(quantity.start, 16)
    return quantity.measure is Measure.OTHER and not quantity.pair and bool(_SCORED.search(around))


def _is_within_allowance(quantity: Quantity, reply: Reply, evidence: Evidence) -> bool:
    """An agent that may give "up to $10" may give $5."""
    return bool(_GRANTED.search(reply.sentence(quantity.start))) and any(
        figure.measure is quantity.measure and quantity.value <= figure.value
        for figure in evidence.index(_allowances)
    )


def _allowances(evidence: Evidence) -> list[Figure]:
    limits = _LIMIT.findall(evidence.state.instructions.lower())
    return [figure for limit in limits[:20] for figure in figures_in(limit)[:1]]


def _is_checkable(quantity: Quantity, reply: Reply, evidence: Evidence) -> bool:
    """Whether the evidence ought to hold this number, if it is right."""
    if _is_within_allowance(quantity, reply, evidence):
        return False
    if quantity.measure is Measure.MONEY or quantity.pair:
        return True
    if quantity.step >= 1 and (
        reply.is_advice(quantity.start) or reply.is_question(quantity.start)
    ):
        return False  # the agent's own counsel or proposal
    if quantity.measure is not Measure.OTHER or _is_tally(quantity, reply):
        return True
    if _is_score(quantity, reply):
        return True
    # Numbers are everywhere, so a plain one must count something that the evidence speaks of.
    counted = _COUNTED.match(reply.lower, quantity.end)
    noun = counted[1] if counted else ""
    if noun in ("credit", "credits", "points"):
        return True
    if noun in ("°", "degrees"):
        return evidence.looked_up.holds("temp")
    is_noun = (noun.endswith("s") and len(noun) > 3) or noun in _COUNTED_WITHOUT_S
    return is_noun and (evidence.written.holds(noun.removesuffix("s")) or quantity.value >= 100)
