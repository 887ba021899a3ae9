"""What follows from known numbers by the sums that agents really do.

Enough operands can make any number, so the longer a derivation, the fewer it may draw on.
"""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import accumulate, combinations, islice

from ...core.lazy import lazy

# How many operands may take part in one step, in several, and as multipliers.
_MOST_FOR_ONE_STEP = 60
MOST_FOR_SEVERAL = 8
_MOST_FACTORS = 7
MOST_LINES = 4  # of a bill
# A count often goes unsaid: "me and the twins", "Friday to Monday", "gas and electric".
_SMALL_COUNTS = range(2, 13)


class Numbers:
    """A set of numbers that can be asked for one in a range."""

    def __init__(self, numbers: Iterable[float]) -> None:
        self._sorted = sorted(numbers)

    def within(self, low: float, high: float) -> bool:
        index = bisect_left(self._sorted, low)
        return index < len(self._sorted) and self._sorted[index] <= high


def _first(numbers: Iterable[float], most: int) -> list[float]:
    return list(islice(dict.fromkeys(n for n in numbers if n not in (0, 1)), most))


class Arithmetic:
    """Operands come with the likeliest first. `rates` are fractions: 0.2 for 20%."""

    def __init__(
        self, amounts: Iterable[float], factors: Iterable[float] = (), rates: Iterable[float] = ()
    ) -> None:
        self._amounts = _first(amounts, _MOST_FOR_ONE_STEP)
        self._factors = _first(factors, _MOST_FACTORS)
        self._shares = [share for r in _first(rates, 4) for share in (r, 1 - r, 1 + r)]

    @lazy
    def multiples(self) -> Numbers:
        """An amount times or divided by a count, or a share of it."""
        factors = [*self._factors, *self._shares, *(1 / factor for factor in self._factors)]
        inverted = [1 / factor for factor in self._factors if factor % 1]  # an exchange rate
        return Numbers([*inverted, *(n * factor for n in self._amounts for factor in factors)])

    @lazy
    def repeats(self) -> Numbers:
        """An amount taken a few times."""
        return Numbers(n * count for n in self._amounts for count in _SMALL_COUNTS)

    @lazy
    def parts(self) -> Numbers:
        """An amount split a few ways."""
        return Numbers(n / count for n in self._amounts for count in _SMALL_COUNTS)

    @lazy
    def pairs(self) -> Numbers:
        """The sum or difference of two amounts."""
        return Numbers(_sums_and_differences(self._amounts))

    @lazy
    def sums(self) -> Numbers:
        return Numbers(map(sum, combinations(self._amounts, 2)))

    @lazy
    def chains(self) -> Numbers:
        """Two or three steps, such as nights times a rate, plus a fee, plus tax."""
        amounts = self._amounts[:MOST_FOR_SEVERAL]
        pairs = _sums_and_differences(amounts)
        multiples = [amount * factor for amount in amounts for factor in self._factors]
        taxed = [n * share for n in (*amounts, *multiples) for share in self._shares]
        return Numbers(
            [
                *taxed,
                *(sum(some) for size in (3, 4, 5) for some in combinations(amounts, size)),
                *(abs(a + b - c) for a, b in combinations(amounts, 2) for c in amounts),
                *(n * factor for n in pairs for factor in (*self._factors, *self._shares)),
                *(n / factor for n in pairs for factor in self._factors),
                *(a * m * n for a in amounts for m, n in combinations(self._factors, 2)),
                *(
                    abs(n + a * sign)
                    for n in multiples + taxed
                    for a in amounts
                    for sign in (1, -1)
                ),
                *(m + n for m, n in combinations(multiples, 2)),
            ]
        )

    @lazy
    def bills(self) -> Numbers:
        """Each of the first few amounts taken some number of times, with a rate on one or all."""
        sums, factors = {0.0}, self._factors[:3]
        factors += [m * n for m, n in combinations(factors[:2], 2)]  # two rooms for three nights
        for amount in self._amounts[:MOST_LINES]:
            sums = {n + amount * times for n in sums for times in (0, 1, -1, *factors)}
        shares = [amount * share for amount in self._amounts[:MOST_LINES] for share in self._shares]
        return Numbers(
            [
                *sums,
                *(n * s for n in sums for s in (*self._shares, *(1 / f for f in self._factors))),
                *(n + s for n in sums for s in shares),
            ]
        )

    @lazy
    def percentages(self) -> Numbers:
        """One amount as a share of another, or the change between them."""
        amounts = self._amounts[:MOST_FOR_SEVERAL]
        ratios = [100 * a / b for a in amounts for b in amounts if a != b]
        return Numbers([*ratios, *(abs(100 - ratio) for ratio in ratios)])


def totals(column: Sequence[float]) -> list[float]:
    """The running totals and the mean of a column, and the sum of any few of a short one."""
    some = combinations(column, 3) if len(column) <= MOST_FOR_SEVERAL else ()
    return [*accumulate(column), sum(column) / len(column), *map(sum, some)]


def _sums_and_differences(amounts: Sequence[float]) -> list[float]:
    return [n for a, b in combinations(amounts, 2) for n in (a + b, abs(a - b))]
