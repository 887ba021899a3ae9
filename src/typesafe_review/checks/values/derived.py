"""Whether a quantity in the reply follows from known ones.

The words around it decide how far to look: "that comes to" earns more arithmetic than "it costs".
"""

import re
from functools import cached_property
from itertools import chain

from .arithmetic import Arithmetic
from .clock import known_times
from .evidence import Evidence
from .figures import DAY, HOUR, Measure, known_durations
from .operands import Operands
from .quantities import Quantity
from .reply import Reply

_CALCULATED = re.compile(
    r"total|together|upgrad|switch|chang|\bthe (?:\d|lot)\b|combined|\bsum\b|\b(?:in|for) all\b|both|differen|more\b|less\b|extra|addition"
    r"|sav(?:e|ing)|cheaper|left|remain|after|plus|minus|includ|c[oa]mes? (?:to|out|in)|works? out"
    r"|\badd(?:s|ing)?\b|bring|\bleav(?:e|es|ing) (?:you|a|[$£€\d])|\bowe|refund|back\b|short|\bover\b"
    r"|\bup\b|down\b|\boff\b|average|split|spen[td]|would(?! you)|'d\b|\bnew\b|\bso\b|\bwithout\b"
    r"|\bdrops?\b|\bpay|\bdue\b|increase|decrease|higher|lower|[=×+]|\btax|\btip\b|discount|that's|that is|that'll|makes? (?:it|that)|another"
    r"|\b(?:a|per|each) (?:year|month)|prorat|^with |^on |^for |^at "
)
_QUOTED = re.compile(r"\b(?:costs?|priced?|tickets?|fares?)\b")
_ITEMISED = re.compile(r"[a-z], [a-z ']{3,60},? (?:and|plus) \w")
_FEW = 6  # with no more amounts than this in sight, any two of them may be combined
_SEVERAL = 12  # and with no more than this, any several
_CENT = 0.0101


def is_calculated(quantity: Quantity, reply: Reply) -> bool:
    return bool(_CALCULATED.search(reply.sentence(quantity.start)))


class Derived:
    def __init__(self, reply: Reply, evidence: Evidence) -> None:
        self._reply = reply
        self._evidence = evidence
        self._operands = Operands(reply, evidence)
        self._settled: list[Quantity] = []
        self._arithmetic: dict[tuple[bool, bool], Arithmetic] = {}

    def build_on(self, settled: list[Quantity]) -> None:
        """A supported number of the reply is an operand too, as a subtotal is for the total."""
        self._settled = settled + self._settled
        self._arithmetic.clear()

    def has(self, quantity: Quantity) -> bool:
        low, high = quantity.bounds(self._reply)
        calculated = is_calculated(quantity, self._reply)
        if quantity.pair:  # "one twenty" is 1.20 or 120
            return any(
                self._has_price(n, n, calculated) for n in (quantity.value, quantity.value * 100)
            )
        if quantity.measure is Measure.MONEY:
            if quantity.step == 1 and not self._reply.is_hedged(quantity.start, quantity.end):
                low = high = quantity.value
            if not calculated and _QUOTED.search(self._reply.sentence(quantity.start)):
                return self._over(money=True, wide=True).multiples.within(
                    low - _CENT, high + _CENT
                ) or (len(self._operands.prices) <= _FEW and self._is_sum(quantity, low, high))
            return self._has_price(low, high, calculated) or (
                calculated and self._is_itemised_bill(quantity, low, high)
            )
        if quantity.measure is Measure.PERCENT:
            return self._has_percentage(low, high, calculated)
        if quantity.measure is Measure.DURATION:
            return self._has_duration(low, high, quantity.seconds, calculated)
        if quantity.step < 1 and not calculated:
            return False
        # Points and credits are counted, but often earned on a price.
        return self._in_one_step(low, high, True, money=False) or (
            calculated and self._in_one_step(low, high, calculated, money=True)
        )

    def _has_price(self, low: float, high: float, calculated: bool) -> bool:
        for scale in (1, 100) if self._operands.in_cents else (1,):
            bounds = (low - _CENT) * scale, (high + _CENT) * scale
            if self._in_one_step(*bounds, calculated, money=True):
                return True
            if calculated or self._shows_its_working:
                wide = len(self._operands.prices) <= _SEVERAL
                if any(
                    self._over(money=True, wide=w).chains.within(*bounds) for w in {False, wide}
                ):
                    return True
        return False

    def _is_sum(self, quantity: Quantity, low: float, high: float) -> bool:
        joined = re.search(r"\b(?:and|with)\b", self._reply.sentence(quantity.start))
        return bool(joined) and self._over(money=True, wide=True).sums.within(
            low - _CENT, high + _CENT
        )

    def _is_itemised_bill(self, quantity: Quantity, low: float, high: float) -> bool:
        """A total that names its parts and leaves out their prices."""
        return bool(_ITEMISED.search(self._reply.sentence(quantity.start))) and self._over(
            money=True, wide=True
        ).bills.within(low - _CENT, high + _CENT)

    def _in_one_step(self, low: float, high: float, calculated: bool, *, money: bool) -> bool:
        near, wide = self._over(money=money, wide=False), self._over(money=money, wide=True)
        if wide.multiples.within(low, high) or near.pairs.within(low, high):
            return True
        if calculated and self._operands.totals.within(low, high):
            return True
        pool = self._operands.prices if money else self._operands.counts
        return (calculated or len(pool) <= _FEW) and wide.pairs.within(low, high)

    def _has_percentage(self, low: float, high: float, calculated: bool) -> bool:
        rates = Arithmetic(
            100 * rate for rate in self._operands.rates[:_FEW] if not low <= 100 * rate <= high
        )
        is_share = calculated or bool(
            re.search(r"(?:%|percent) (?:of|full|done|complete|used)", self._reply.lower)
        )
        return is_share and (
            rates.pairs.within(low, high)
            or any(
                self._over(money=m, wide=True).percentages.within(low, high) for m in (True, False)
            )
        )

    def _has_duration(self, low: float, high: float, unit: int, calculated: bool) -> bool:
        operands = self._operands
        if unit <= HOUR and operands.short_spans.within(low * unit, high * unit):
            return True
        if unit <= HOUR and calculated and len(self._evidence.index(known_times)) > _FEW:
            return high * unit < DAY  # a timetable adds up in too many ways to tell
        if (unit >= DAY or (unit == HOUR and calculated)) and operands.long_spans.within(
            low * unit, high * unit
        ):
            return True
        durations = Arithmetic(known_durations("", self._evidence), operands.implied_factors)
        if durations.multiples.within(low * unit, high * unit):
            return True
        return calculated and (
            durations.pairs.within(low * unit, high * unit)
            or self._in_one_step(low, high, calculated, money=False)
        )

    @cached_property
    def _shows_its_working(self) -> bool:
        return len(re.findall(r"\d[\d.,]*", self._reply.text[:2000])) >= 4

    def _over(self, *, money: bool, wide: bool) -> Arithmetic:
        """`wide` takes in all of the evidence, and otherwise only what has just been said."""
        if (money, wide) not in self._arithmetic:
            operands = self._operands
            stated = [
                quantity.value * scale
                for quantity in self._settled
                if quantity.pair or (quantity.measure is Measure.MONEY) == money
                for scale in ((1, 100) if quantity.pair else (1,))
            ]
            pool = operands.prices if money else operands.counts
            amounts = chain(stated, pool if wide else operands.just_said(money=money))
            self._arithmetic[money, wide] = Arithmetic(amounts, operands.factors, operands.rates)
        return self._arithmetic[money, wide]
