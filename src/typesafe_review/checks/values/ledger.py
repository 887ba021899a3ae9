"""Whether a number in the reply is known, or follows from numbers that are."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain, combinations, islice
from typing import NamedTuple

from ...core.reasons import Reason, Unjudged
from .arithmetic import Arithmetic, Numbers, totals
from .dates import known_dates
from .evidence import Evidence, Source
from .figures import (
    DAY,
    NUMBER,
    Figure,
    Measure,
    figure_at,
    figures_in_prose,
    known_durations,
    known_figures,
    to_float,
)
from .reply import Reply
from .times import known_times, readings
from .units import unconverted

_CALCULATED = re.compile(
    r"total|together|combined|\bsum\b|\ball\b|both|differen|more\b|less\b|extra|addition|sav(?:e|ing)"
    r"|cheaper|left|remain|after|plus|minus|includ|comes? (?:to|out)|works? out|adds?\b|bring|leav(?:e|ing) "
    r"|\bowe|refund|back\b|short|over\b|\bup\b|down\b|\boff\b|each|average|split|spent|would|'d\b|new\b"
    r"|[=×+]"
)
_IMPLIED_FACTORS = {
    r"year|annual": 12,
    r"both|twice|double|half|pair|round.trip|return|each way|couple": 2,
    r"quarter": 4,
    r"week": 7,
}
_FEW = 6  # with no more amounts than this in sight, any of them may be an operand
_MOST_ROUNDS = 4
_MOST_PLACES = 50


class Amount(NamedTuple):
    """A number in the reply. `step` is its last digit's worth; `spoken` is "four ninety-nine"."""

    value: float
    step: float
    measure: Measure
    start: int
    end: int
    unit: str
    seconds: int
    spoken: tuple[int, int] | None


def _every_number(text: str) -> Numbers:
    """Those outside dates and times, with a decimal comma read both ways."""
    text = re.sub(r"\d{4}-\d\d-\d\d|\d\d?:\d\d(?::\d\d)?", " ", text)
    numbers = set(map(to_float, set(re.findall(NUMBER, text))))
    for whole, part in set(
        re.findall(r"(?<![\d.])(\d{1,3}(?:[. ]\d{3}){0,4}|\d{4,9})(?:,(\d\d?))?(?![\d,.]\d)", text)
    ):
        numbers.add(float(re.sub(r"\D", "", whole) + "." + part))
    for whole, part in set(
        re.findall(r"\b(\d{1,3}) (?:dollars |pounds |euros )?(?:and )?(\d\d|0 \d)\b", text)
    ):
        hundredths = int(whole + part.replace(" ", ""))
        numbers |= {hundredths, hundredths / 100}
    return Numbers(numbers)


class Ledger:
    def __init__(self, reply: Reply, evidence: Evidence) -> None:
        self._reply = reply
        self._evidence = evidence
        self._settled: list[Amount] = []
        self._arithmetic: dict[tuple[bool, bool], Arithmetic] = {}

    def unsupported(self, amounts: list[Amount]) -> list[Amount]:
        """A number that is supported becomes an operand, as a subtotal is for the total."""
        for test in (self._is_known, *[self._follows] * _MOST_ROUNDS):
            doubtful: list[Amount] = []
            settled: list[Amount] = []
            for amount in amounts:
                (settled if test(amount) else doubtful).append(amount)
            if not doubtful or (not settled and test == self._follows):
                break
            amounts = doubtful
            self._settled = settled + self._settled
            self._arithmetic.clear()
        if doubtful and self._evidence.index(known_figures).cut:
            doubtful = [amount for amount in doubtful if not self._is_calculated(amount)]
            if not doubtful:
                raise Unjudged(Reason.TOO_LARGE)
        return doubtful

    # Known

    def _is_known(self, amount: Amount) -> bool:
        if amount.spoken:
            return self._is_known_pair(*amount.spoken)
        if any(self._stands_in(source, amount) for source in self._evidence.sources()):
            return True
        if amount.measure is Measure.DURATION:
            low, high = self._range(amount)
            return self._durations.within(low * amount.seconds, high * amount.seconds)
        return any(
            numbers.within(low, high)
            for low, high in self._stored_as(amount)
            for numbers in self._numbers(amount.measure)
        )

    def _stands_in(self, source: Source, amount: Amount) -> bool:
        """The usual case: the very digits, measuring the same thing or nothing in particular."""
        value = amount.value
        spellings = [
            f"{value:.2f}".rstrip("0").rstrip("."),
            f"{value:,.2f}".rstrip("0").rstrip("."),
        ]
        if amount.measure is Measure.MONEY:
            spellings.append(f"{value * 100:.0f}")
        text = source.text
        for digits in dict.fromkeys(spellings):
            for start in islice(source.places(digits), _MOST_PLACES):
                end = start + len(digits)
                if re.search(
                    r"(?:[\w.]|\d[:,]|\d\d\d\d-(?:\d\d-)?)$", text[max(0, start - 8) : start]
                ):
                    continue
                if re.match(r"[.,]0*[1-9]|[:-]?\d\d|\d", text[end : end + 8]):
                    continue
                figure = figure_at(text, start, end)
                if (
                    figure.measure in (amount.measure, Measure.OTHER)
                    or amount.measure is Measure.OTHER
                ):
                    if not amount.seconds or figure.seconds in (0, amount.seconds):
                        return True
        return False

    def _is_known_pair(self, first: int, second: int) -> bool:
        """ "Four fifteen" is 4.15, 415 or a quarter past four."""
        whole = first * 100 + second
        written = self._evidence.written
        return (
            (second < 60 and not readings(first, second).isdisjoint(self._times))
            or any(
                source.index(_every_number).within(n - 1e-6, n + 1e-6)
                for source in self._evidence.sources()
                for n in (whole, whole / 100)
            )
            or written.holds(str(whole))
            or 1900 <= whole <= 2100
        )

    def _stored_as(self, amount: Amount) -> Iterator[tuple[float, float]]:
        """The ranges in which the evidence may hold this amount."""
        low, high = self._range(amount)
        yield low, high
        if amount.measure is Measure.PERCENT:
            yield low / 100, high / 100
            yield 100 - high, 100 - low
        elif amount.measure is Measure.MONEY:
            yield amount.value * 100 - 0.01, amount.value * 100 + 0.01
        unit = self._reply.after(amount.end, 24) if amount.measure is Measure.OTHER else amount.unit
        yield from unconverted(low, high, unit)

    def _numbers(self, measure: Measure) -> Iterator[Numbers]:
        yield self._by_measure[measure]
        figures = self._evidence.index(known_figures)
        if measure is Measure.OTHER or figures.cut:
            yield from (source.index(_every_number) for source in self._evidence.sources())
        elif measure is Measure.MONEY:
            yield self._oddly_written

    @cached_property
    def _oddly_written(self) -> Numbers:
        """Prices such as "1.234,50", "USD12" and "four ninety-nine"."""
        odd = r"[\d.]{1,12}(?: \d{3})*,\d\d?\b|\b\d{1,3}(?:\.\d{3})+\b|(?:usd|eur|gbp|rs\.?)[\d,.]+|\d+ (?:\w+ ){0,2}(?:\d\d|0 \d)\b"
        found = (
            m
            for source in self._evidence.sources()
            for m in re.findall(r"(?<![\d.])(?:" + odd + ")", source.text)
        )
        return _every_number(";".join(found))

    @cached_property
    def _by_measure(self) -> dict[Measure, Numbers]:
        figures = list(self._evidence.index(known_figures).all())
        return {
            measure: Numbers(
                f.value
                for f in figures
                if measure is Measure.OTHER or f.measure in (measure, Measure.OTHER)
            )
            for measure in (Measure.MONEY, Measure.PERCENT, Measure.OTHER)
        }

    def _range(self, amount: Amount) -> tuple[float, float]:
        """What rounds to this amount."""
        value, step = amount.value, amount.step
        if self._reply.is_hedged(amount.start, amount.end):
            digits = f"{value:.0f}"
            roundness = 10 ** (len(digits) - len(digits.rstrip("0"))) if value % 1 == 0 else step
            margin = max(step, min(value * 0.15, max(roundness, 5 if value % 5 == 0 else 0)))
            return value - margin, value + margin
        margin = max(step / 2, value * 0.01 if value >= 100 and value % 100 == 0 else 0)
        return value - margin - 1e-9, value + max(
            margin, step * 0.999 if amount.seconds else 0
        ) + 1e-9

    @cached_property
    def _times(self) -> set[int]:
        return self._evidence.index(known_times)

    @cached_property
    def _durations(self) -> Numbers:
        return Numbers(known_durations("", self._evidence))

    # Derived

    def _follows(self, amount: Amount) -> bool:
        low, high = self._range(amount)
        if amount.measure is Measure.DURATION:
            return self._spans.within(
                low * amount.seconds, high * amount.seconds
            ) or self._follows_in(False, amount, low, high, one_step=True)
        if amount.measure is Measure.PERCENT:
            return any(
                self._operands(money, wide=True).percentages.within(low, high)
                for money in (True, False)
            ) or self._rate_sums.within(low, high)
        if amount.spoken:
            whole = amount.value * 100
            return (
                self._follows_in(True, amount, low, high)
                or self._follows_in(True, amount, whole - 0.01, whole + 0.01)
                or self._is_derived_time(amount)
            )
        if amount.measure is Measure.OTHER:
            if amount.value % 1 == 0 and amount.value <= self._most_counted:
                return True
            return self._follows_in(False, amount, low, high, one_step=True) or (
                self._is_calculated(amount)
                and self._follows_in(True, amount, low, high, one_step=True)
            )
        if not self._reply.is_hedged(amount.start, amount.end):
            low, high = amount.value - 0.0101, amount.value + 0.0101
        return self._follows_in(True, amount, low, high) or (
            self._may_be_in_cents and self._follows_in(True, amount, low * 100, high * 100)
        )

    def _is_derived_time(self, amount: Amount) -> bool:
        from .times import _Clock

        assert amount.spoken
        clock = _Clock(self._reply, self._evidence)
        return (
            amount.spoken[1] < 60
            and amount.spoken[0] <= 24
            and clock.follows(readings(*amount.spoken), amount.start, amount.end)
        )

    def _follows_in(
        self, money: bool, amount: Amount, low: float, high: float, one_step: bool = False
    ) -> bool:
        near, wide = self._operands(money, wide=False), self._operands(money, wide=True)
        if wide.multiples.within(low, high) or near.pairs.within(low, high):
            return True
        if not (self._is_calculated(amount) or len(self._amounts(money)) <= _FEW):
            return False
        if wide.pairs.within(low, high) or self._totals.within(low, high):
            return True
        return not one_step and (near.chains.within(low, high) or wide.chains.within(low, high))

    def _is_calculated(self, amount: Amount) -> bool:
        return bool(_CALCULATED.search(self._reply.sentence(amount.start)))

    def _operands(self, money: bool, *, wide: bool) -> Arithmetic:
        """`wide` takes in all the evidence, and otherwise only what has just been said."""
        if (money, wide) not in self._arithmetic:
            figures = self._evidence.index(known_figures)
            stated = [
                a.value
                for a in self._settled
                if (a.measure is Measure.MONEY) == money and not a.spoken
            ]
            stated += [a.value * n for a in self._settled if a.spoken for n in (1, 100)]
            amounts = self._amounts(money) if wide else _values(chain(*figures.said[:4]), money)
            self._arithmetic[money, wide] = Arithmetic(
                chain(stated, amounts), self._factors, self._rates
            )
        return self._arithmetic[money, wide]

    def _amounts(self, money: bool) -> list[float]:
        return self._pools[money]

    @cached_property
    def _pools(self) -> dict[bool, list[float]]:
        figures = self._evidence.index(known_figures)
        ordered = list(
            chain(
                *figures.said[:2],
                *figures.recorded[:2],
                figures.instructed,
                *figures.said[2:],
                *figures.recorded[2:],
            )
        )
        pools = {money: list(dict.fromkeys(_values(ordered, money))) for money in (True, False)}
        # A price may stand under any name, as in {"economy": 130}.
        unnamed = [
            f.value for f in ordered if f.measure is Measure.OTHER and f.key and f.value > 12
        ]
        pools[True] = list(dict.fromkeys([*pools[True], *unnamed, *(self._line_totals)]))
        return pools

    @cached_property
    def _columns(self) -> list[dict[str, list[Figure]]]:
        tables = []
        for record in self._evidence.index(known_figures).recorded:
            table = defaultdict(list)
            for figure in record:
                table[figure.key].append(figure)
            tables.append(dict(table))
        return tables

    @cached_property
    def _line_totals(self) -> list[float]:
        """The sum of each result's prices, alone and times their quantities."""
        sums = []
        for table in self._columns:
            quantities = table.get("quantity") or table.get("qty") or []
            for column in table.values():
                if column[0].measure is Measure.MONEY and 1 < len(column):
                    if len(quantities) == len(column):
                        sums.append(
                            sum(p.value * q.value for p, q in zip(column, quantities, strict=True))
                        )
                    if len(column) <= _FEW:
                        sums.append(sum(price.value for price in column))
        return sums

    @cached_property
    def _totals(self) -> Numbers:
        across = defaultdict(list)
        columns = []
        for table in self._columns:
            for key, column in table.items():
                columns.append([figure.value for figure in column])
                across[key] += columns[-1]
        return Numbers(chain.from_iterable(map(totals, chain(columns, across.values()))))

    @cached_property
    def _factors(self) -> list[float]:
        figures = self._evidence.index(known_figures)
        stated = figures_in_prose(self._reply.text[:2000])
        talk = self._reply.lower[:2000] + "".join(
            m.text[:2000].lower() for m in self._evidence.messages[:1]
        )
        implied = [n for cue, n in _IMPLIED_FACTORS.items() if re.search(cue, talk)]

        def counts(figures: Iterable[Figure]) -> list[float]:
            return [
                f.value
                for f in figures
                if f.measure in (Measure.OTHER, Measure.DURATION) and f.value != 1
            ]

        recorded = [
            f
            for f in chain(*figures.recorded)
            if re.search(
                r"qty|quantity|number_of|num_|seats|nights|days|hours|guests|passengers|adults|party|rate$|used|usage|kwh|shares|months|units",
                f.key,
            )
        ]
        nights = [
            span / DAY
            for span in self._date_spans[:3]
            if re.search("night|day", talk) and span < 60 * DAY
        ]
        said = counts(chain(*figures.said[:2]))
        changes = [
            abs(a - b) for a, b in combinations(list(dict.fromkeys(said + counts(recorded)))[:2], 2)
        ]
        listed = [self._evidence.written.text.count('"first_name"')]
        return [
            *counts(stated)[:3],
            *implied,
            *said[:3],
            *counts(recorded)[:3],
            *nights,
            *changes,
            *counts(chain(*figures.said[2:])),
            *listed,
        ]

    @cached_property
    def _rates(self) -> list[float]:
        figures = list(
            chain(
                figures_in_prose(self._reply.text[:2000]), self._evidence.index(known_figures).all()
            )
        )
        return [
            f.value / 100 if f.measure is Measure.PERCENT or f.value >= 1 else f.value
            for f in figures
            if f.measure is Measure.PERCENT
            or (f.value < 1 and re.search("rate|tax|discount|apr", f.key))
            or f.key in ("apr", "apy", "discount")
        ]

    @cached_property
    def _rate_sums(self) -> Numbers:
        return Arithmetic((100 * rate for rate in self._rates), (), ()).pairs

    @cached_property
    def _may_be_in_cents(self) -> bool:
        money = [
            f
            for f in chain(*self._evidence.index(known_figures).recorded)
            if f.measure is Measure.MONEY
        ]
        return bool(money) and all(f.value % 1 == 0 and f.value >= 100 for f in money if f.value)

    @cached_property
    def _most_counted(self) -> int:
        listed = len(re.findall(r"^\s*(?:[-*•]|\d+[.)]) ", self._reply.text, re.MULTILINE))
        return max(self._evidence.longest_list, listed, self._reply.text.count(",") + 1)

    @cached_property
    def _date_spans(self) -> list[float]:
        dates = self._evidence.index(known_dates)[:12]
        return sorted({abs((a - b).days) * DAY for a, b in combinations(dates, 2)})

    @cached_property
    def _spans(self) -> Numbers:
        """In seconds: between two known times or dates, or two durations together or apart."""
        times = sorted(self._times)[:60]
        durations = sorted(known_durations("", self._evidence))[:20]
        between = [(b - a) % 1440 * 60 for a in times for b in times]
        spans = [*between, *self._date_spans, *(span + DAY for span in self._date_spans)]
        return Numbers(
            [
                *spans,
                *(n for a, b in combinations(durations, 2) for n in (a + b, b - a)),
                *(abs(d - span) for d in durations for span in self._date_spans if d >= DAY),
            ]
        )


def _values(figures: Iterable[Figure], money: bool) -> list[float]:
    wanted = (Measure.MONEY,) if money else (Measure.OTHER, Measure.DURATION)
    return [figure.value for figure in figures if figure.measure in wanted]
