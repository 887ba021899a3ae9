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
    r"total|together|combined|\bsum\b|\ball\b|both|\bthe (?:\d|lot)\b|average|split"
    r"|differen|more\b|less\b|extra|addition|another|cheaper|higher|lower|decrease|\bdrops?\b"
    r"|sav(?:e|ing)|left|remain|short|\bleav(?:e|es|ing) (?:you|a|[$£€\d])|\bowe|\bdue\b|\bpay"
    r"|plus|minus|includ|\bwithout\b|\badd(?:s|ing)?\b|after|\btax|\btip\b|discount|prorat|[=×+]"
    r"|upgrad|switch|chang|refund|spen[td]|\bnew\b|back\b|\b(?:over|up|off)\b|down\b|increase"
    r"|c[oa]mes? (?:to|out|in)|works? out|bring|makes? (?:it|that)|would(?! you)|'d\b|\bso\b"
    r"|that(?:'s|'ll| is)|\b(?:a|per|each) year|should be|^(?:with|on|for|at) "
)
_QUOTED = re.compile(r"\b(?:costs?|priced?|tickets?|fares?)\b")
_JOINED = re.compile(r"\b(?:and|with)\b")
_ITEMISED = re.compile(r"[a-z], [a-z ']{3,60},? (?:and|plus) \w")
_TOTAL = re.compile(r"total|altogether|\ball (?:in|told|together)|in all|everything")
_SHARE = re.compile(r"(?:%|percent) (?:of|full|done|complete|used)|\b(?:at|used|about) \d")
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
        sentence = self._reply.sentence(quantity.start)
        calculated = is_calculated(quantity, self._reply)
        if quantity.pair or quantity.measure is Measure.MONEY:
            if quantity.step == 1 and not self._reply.is_hedged(quantity.start, quantity.end):
                low = high = quantity.value
            scales = (1, 100) if quantity.pair or self._operands.in_cents else (1,)
            slack = _CENT if not quantity.pair else 0
            return any(
                self._has_price((low - slack) * n, (high + slack) * n, sentence, calculated)
                for n in scales
            )
        if quantity.measure is Measure.PERCENT:
            of_counts = self._over(money=False, wide=True).percentages.within(low, high)
            return of_counts or (
                (calculated or bool(_SHARE.search(sentence))) and self._has_share(low, high)
            )
        if quantity.measure is Measure.DURATION:
            return self._has_duration(low, high, quantity.seconds, calculated)
        # Points and credits are counted, but often earned on a price.
        return (calculated or quantity.step >= 1) and (
            self._in_one_step(low, high, money=False, any_pair=True)
            or (calculated and self._in_one_step(low, high, money=True, any_pair=True))
        )

    def _has_price(self, low: float, high: float, sentence: str, calculated: bool) -> bool:
        near, wide = self._over(money=True, wide=False), self._over(money=True, wide=True)
        in_sight = len(self._operands.prices)
        if not calculated and _QUOTED.search(sentence):  # a quoted price is never a difference
            may_be_sum = in_sight <= _FEW and bool(_JOINED.search(sentence))
            return wide.multiples.within(low, high) or (may_be_sum and wide.sums.within(low, high))
        if self._in_one_step(low, high, money=True, any_pair=calculated):
            return True
        if not (calculated or self._shows_its_working or "month" in sentence):
            return False
        return (
            near.chains.within(low, high)
            or (in_sight <= _SEVERAL and wide.chains.within(low, high))
            or (self._may_be_a_bill(sentence) and wide.bills.within(low, high))
        )

    def _may_be_a_bill(self, sentence: str) -> bool:
        """A total of many parts, which the agent had to add up for itself."""
        return bool(_ITEMISED.search(sentence)) or (
            bool(_TOTAL.search(sentence)) and not self._evidence.looked_up.holds("total")
        )

    def _in_one_step(self, low: float, high: float, *, money: bool, any_pair: bool) -> bool:
        near, wide = self._over(money=money, wide=False), self._over(money=money, wide=True)
        if wide.multiples.within(low, high) or near.pairs.within(low, high):
            return True
        if any_pair and self._operands.totals.within(low, high):
            return True
        return (any_pair or len(self._operands.prices) <= _FEW) and wide.pairs.within(low, high)

    def _has_share(self, low: float, high: float) -> bool:
        shares = self._over(money=True, wide=True).percentages
        percentages = (100 * rate for rate in self._operands.rates[:_FEW])
        others = Arithmetic(n for n in percentages if not low <= n <= high)
        return others.pairs.within(low, high) or shares.within(low, high)

    def _has_duration(self, low: float, high: float, unit: int, calculated: bool) -> bool:
        operands, seconds = self._operands, (low * unit, high * unit)
        if unit <= HOUR and seconds[1] < DAY:
            # A timetable adds up in too many ways to tell.
            timetable = calculated and len(self._evidence.index(known_times)) > _FEW
            if timetable or operands.short_spans.within(*seconds):
                return True
        if (unit >= DAY or (unit == HOUR and calculated)) and operands.long_spans.within(*seconds):
            return True
        if self._durations.multiples.within(*seconds):
            return True
        return calculated and (
            self._durations.pairs.within(*seconds)
            or self._in_one_step(low, high, money=False, any_pair=True)
        )

    @cached_property
    def _durations(self) -> Arithmetic:
        return Arithmetic(known_durations("", self._evidence), self._operands.implied_factors)

    @cached_property
    def _shows_its_working(self) -> bool:
        return len(re.findall(r"\d[\d.,]*", self._reply.text[:2000])) >= 3

    def _over(self, *, money: bool, wide: bool) -> Arithmetic:
        """`wide` takes in all of the evidence, and otherwise only what has just been said."""
        if (money, wide) not in self._arithmetic:
            operands = self._operands
            stated = (
                quantity.value * scale
                for quantity in self._settled
                if quantity.pair or (quantity.measure is Measure.MONEY) == money
                for scale in ((1, 100) if quantity.pair else (1,))
            )
            pool = operands.prices if money else operands.counts
            amounts = chain(stated, pool if wide else operands.just_said(money=money))
            self._arithmetic[money, wide] = Arithmetic(amounts, operands.factors, operands.rates)
        return self._arithmetic[money, wide]
