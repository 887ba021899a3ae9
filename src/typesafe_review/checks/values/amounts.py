"""Prices, counts, percentages, durations and measurements in the reply."""

import re
from collections.abc import Callable, Iterator

from ...core.reasons import Reason, Unjudged
from .clock import on_the_clock
from .derived import Derived, is_calculated
from .evidence import Evidence
from .figures import Measure, known_figures
from .known import Known
from .quantities import Quantity, quantities_in
from .reply import Kind, Reply, Value
from .times import Times

_LISTED = re.compile(r"^[ \t]*(?:[-*•]|\d+[.)]) |,| or ", re.MULTILINE)
_FOUND = re.compile(r"\b(?:found|there are|i have|i've got|i see|made) $")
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
    doubtful = [quantity for quantity in doubtful if not _is_own_choice(quantity, reply)]
    if doubtful:
        yield from _underived(doubtful, settled, reply, evidence)


def _underived(
    doubtful: list[Quantity], settled: list[Quantity], reply: Reply, evidence: Evidence
) -> Iterator[Value]:
    derived = Derived(reply, evidence)

    def follows(quantity: Quantity) -> bool:
        is_tally = quantity.measure is Measure.OTHER and _FOUND.search(reply.before(quantity.start))
        if is_tally and not quantity.pair and not is_calculated(quantity, reply):
            return False
        return derived.has(quantity)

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


def _is_own_choice(quantity: Quantity, reply: Reply) -> bool:
    """Advice and proposals are the agent's to make, though not their prices."""
    if quantity.measure is Measure.MONEY or quantity.pair or quantity.step < 1:
        return False
    return reply.is_advice(quantity.start) or reply.is_question(quantity.start)
