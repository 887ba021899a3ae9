"""Prices, counts, percentages, durations and measurements in the reply."""

import re
from collections.abc import Callable, Iterator

from ...core.reasons import Reason, Unjudged
from .checkable import is_checkable, is_given_outright
from .clock import on_the_clock
from .derived import Derived
from .evidence import Evidence
from .figures import CURRENCY, Figure, Measure, figures_in, known_figures
from .known import Known
from .misplaced import Owners
from .quantities import Quantity, quantities_in
from .reply import Kind, Reply, Value
from .times import Times, wrong_owner
from .wording import is_calculated

_LISTED = re.compile(r"^[ \t]*(?:[-*•]|\d+[.)]) |,| or ", re.MULTILINE)
_COUNT = re.compile(
    rf"(?<![\d$£€.,:])[1-9]\d?(?![\d:%]|[.,]\d|st|nd|rd|th| ?[ap]\.?m\b| {CURRENCY.pattern})"
)
_MOST_STEPS = 4  # from a line to the subtotal, the tax and the total
_MOST_DERIVED = 300


def invented(reply: Reply, evidence: Evidence) -> Iterator[Value]:
    """The tests go from the cheap to the dear, and each sees only what is still in doubt."""
    if not reply.has_digits:
        return
    known, times = Known(reply, evidence), Times(reply, evidence)
    listed = len(_LISTED.findall(reply.text)) + 1
    settled, doubtful = _partition(
        quantities_in(reply),
        lambda q: (
            _is_time(q, times)
            or (q.value < 10 and _is_count(q, evidence, listed))
            or known.has_as_written(q)
        ),
    )
    owners = Owners(reply, evidence)
    for quantity in settled:
        if owner := _wrong_owner(quantity, owners):
            yield Value(_kind(quantity), quantity.start, quantity.end, owner)
    doubtful = [quantity for quantity in doubtful if is_checkable(quantity, reply, evidence)]
    more, doubtful = _partition(
        doubtful,
        lambda q: _is_count(q, evidence, listed) or _is_multiple(q, reply, known) or known.has(q),
    )
    if doubtful:
        yield from _underived(doubtful[:_MOST_DERIVED], settled + more, reply, evidence)
    if len(doubtful) > _MOST_DERIVED:
        raise Unjudged(Reason.TOO_LARGE)


def _underived(
    doubtful: list[Quantity], settled: list[Quantity], reply: Reply, evidence: Evidence
) -> Iterator[Value]:
    derived = Derived(reply, evidence)
    for _ in range(_MOST_STEPS):
        derived.build_on(settled)
        settled, doubtful = _partition(
            doubtful, lambda q: not is_given_outright(q, reply) and derived.has(q)
        )
        if not settled:
            break
    for quantity in doubtful:
        if evidence.index(known_figures).cut and is_calculated(quantity, reply):
            raise Unjudged(Reason.TOO_LARGE)
        yield Value(_kind(quantity), quantity.start, quantity.end)


def _kind(quantity: Quantity) -> Kind:
    return Kind.PRICE if quantity.measure is Measure.MONEY else Kind.FIGURE


def _wrong_owner(quantity: Quantity, owners: Owners) -> str:
    if quantity.pair and quantity.measure is Measure.OTHER:
        return wrong_owner(on_the_clock(*quantity.pair), quantity.start, quantity.end, owners)

    def is_same(figure: Figure) -> bool:
        values = (figure.value, figure.value / 100, figure.value * 100)
        return any(abs(quantity.value - value) <= quantity.step / 2 for value in values)

    def is_alike(figure: Figure) -> bool:
        if quantity.measure is Measure.OTHER:
            return figure.measure in (Measure.OTHER, Measure.DURATION)
        return figure.stands_for(quantity.measure)

    return owners.wrong(
        quantity.start,
        quantity.end,
        lambda text: any(map(is_same, figures_in(text))),
        lambda text: any(map(is_alike, figures_in(text))),
    )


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
        and (quantity.value <= listed or evidence.lists_at_least(quantity.value))
    )


def _is_multiple(quantity: Quantity, reply: Reply, known: Known) -> bool:
    """The commonest sum, "$84 for two", without reading every number of the evidence."""
    if quantity.measure is not Measure.MONEY:
        return False
    counts = dict.fromkeys(map(int, _COUNT.findall(reply.sentence(quantity.start))[:4]))
    return any(
        known.has_as_written(quantity._replace(value=quantity.value / count))
        for count in counts
        if count > 1
    )
