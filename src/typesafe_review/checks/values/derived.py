"""Whether a quantity in the reply follows from known ones, or may.

The wording decides how far to look. A value that is quoted ("parking is $12") must be a known one
or a multiple. One that is worked out ("that comes to $286") is wrong only if the sum is so simple
that the search would have found it.
"""

import re
from itertools import chain, islice

from ...core.lazy import lazy
from . import wording
from .arithmetic import MOST_FOR_SEVERAL, Arithmetic, Numbers
from .clock import times_in
from .evidence import Evidence
from .fields import fields_named, figures_named, known_fields, terms
from .figures import DAY, HOUR, NUMBER, Measure, known_durations, known_figures
from .operands import Operands
from .quantities import Quantity
from .reply import Reply
from .wording import is_calculated, is_meant_as_a_time, subject_of

_FEW = 6  # with no more amounts than this in sight, any two of them may be combined
_CENT = 0.0101
_LABELS = re.compile(r"[^\d.;]{0,20}\d")  # a word just before a number
_MOST_PLACES = 50
_SUM_WORDS = frozenset(terms("together altogether total all both would pay with off out works"))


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
        if quantity.pair and is_meant_as_a_time(quantity, self._reply):
            return False
        if self._is_a_new_term(quantity):
            return False
        if self._answers_a_whole_sum(quantity):
            return self._bills.within(quantity.value - _CENT, quantity.value + _CENT)
        return self._is_beyond_the_search(quantity) or self._is_found(quantity)

    def _is_a_new_term(self, quantity: Quantity) -> bool:
        """Whether it is a fee or a period for something that the evidence has no number for."""
        question = self._evidence.question
        sentence = self._reply.sentence(quantity.start)
        if not wording.is_a_term(quantity, self._reply) or wording.ASKS_FOR_A_SUM.search(question):
            return False
        words = f"{sentence} {question}"
        return bool(
            len(re.findall(NUMBER, words)) == 1
            and terms(question)
            and self._evidence.index(known_fields)
            and not any(f.may_be(quantity.measure) for f in figures_named(words, self._evidence))
        )

    def _answers_a_whole_sum(self, quantity: Quantity) -> bool:
        """Whether the user named every part, and the reply gives a price and adds no other."""
        reply = self._reply
        return (
            quantity.measure is Measure.MONEY
            and not reply.is_hedged(quantity.start, quantity.end)
            and self._operands.are_all_named
            and not self._operands.in_cents
            and not any(q.measure is Measure.MONEY or q.pair for q in self._settled)
            and _SUM_WORDS.union(
                *(f.label for f in fields_named(self._evidence.question, self._evidence))
            )
            >= set(terms(reply.sentence(quantity.start)))
        )

    def _is_beyond_the_search(self, quantity: Quantity) -> bool:
        """Whether it is worked out in a way that we might not find, were it right."""
        reply, operands = self._reply, self._operands
        sentence = reply.sentence(quantity.start)
        in_sight = len(operands.prices) + len(operands.counts) + len(operands.rates)
        if in_sight < 2 or self._evidence.index(known_figures).cut:
            return False
        if reply.is_hedged(quantity.start, quantity.end) and (
            is_calculated(quantity, reply) or wording.PER.search(sentence)
        ):
            return True
        if not wording.WORKED_OUT.search(sentence):
            return False
        if "total" in sentence and self._evidence.looked_up.holds("total"):
            return False  # it had only to be read off
        has_many_parts = len(operands.prices) > MOST_FOR_SEVERAL or wording.ITEMISED.search(
            sentence
        )
        is_metered = self._evidence.written.index(wording.METERED.search)
        return bool(has_many_parts or is_metered or wording.RATE.search(operands.talk))

    def _is_found(self, quantity: Quantity) -> bool:
        low, high = quantity.bounds(self._reply)
        calculated = is_calculated(quantity, self._reply)
        if quantity.pair or quantity.measure is Measure.MONEY:
            if quantity.step == 1 and not self._reply.is_hedged(quantity.start, quantity.end):
                low = high = quantity.value
            scales = (1, 100) if quantity.pair or self._operands.in_cents else (1,)
            slack = 0 if quantity.pair else _CENT if calculated else _CENT / 2
            return any(
                self._has_price((low - slack) * n, (high + slack) * n, quantity) for n in scales
            )
        if quantity.measure is Measure.PERCENT:
            return self._has_percentage(low, high, quantity)
        if quantity.measure is Measure.DURATION:
            return self._has_duration(low, high, quantity.seconds, calculated)
        # Points and credits are counted, but often earned on a price.
        return (calculated or quantity.step >= 1) and (
            self._in_one_step(low, high, money=False, any_pair=True)
            or (calculated and self._in_one_step(low, high, money=True, any_pair=True))
        )

    def _has_price(self, low: float, high: float, quantity: Quantity) -> bool:
        near, wide = self._over(money=True, wide=False), self._over(money=True, wide=True)
        sentence = self._reply.sentence(quantity.start)
        calculated = is_calculated(quantity, self._reply) or self._answers_a_sum(quantity)
        # Known amounts seldom make up odd cents, or a large and uneven figure, by chance.
        value = quantity.value
        is_odd = round(value % 1 * 100) not in (0, 50, 95, 99) or (value > 1000 and value % 50 > 0)
        may_repeat = calculated or is_odd or wording.FOR_SEVERAL.search(sentence)
        if may_repeat and wide.repeats.within(low, high):
            return True
        if value % 1 and is_odd and calculated and self._bills.within(low, high):
            return True
        if not calculated and self._is_quoted(quantity):
            may_be_sum = len(self._operands.prices) <= _FEW and wording.JOINED.search(sentence)
            return wide.multiples.within(low, high) or bool(
                may_be_sum and wide.sums.within(low, high)
            )
        any_pair = calculated or is_odd or not self._evidence.records
        if self._in_one_step(low, high, money=True, any_pair=any_pair):
            return True
        if wording.WORKED_OUT.search(sentence) and wide.parts.within(low, high):
            return True
        return (calculated or self._shows_its_working or "month" in sentence) and (
            near.chains.within(low, high) or wide.chains.within(low, high)
        )

    def _answers_a_sum(self, quantity: Quantity) -> bool:
        """Whether the user asked for one, and this is not given as the price of some thing."""
        return bool(wording.ASKS_FOR_A_SUM.search(self._evidence.question)) and not (
            subject_of(quantity, self._reply)
            or re.match(r"(?: \w+)? (?:fee|charge)", self._reply.after(quantity.end))
        )

    def _is_quoted(self, quantity: Quantity) -> bool:
        """Whether it is given as the price of something that the evidence has a price for."""
        written = self._evidence.written
        if subject := subject_of(quantity, self._reply):
            places = islice(written.places(subject), _MOST_PLACES)
            if any(_LABELS.match(written.text, place + len(subject)) for place in places):
                return True
        sentence = self._reply.sentence(quantity.start)
        return bool(self._evidence.records and wording.PRICED.search(sentence))

    def _in_one_step(self, low: float, high: float, *, money: bool, any_pair: bool) -> bool:
        near, wide = self._over(money=money, wide=False), self._over(money=money, wide=True)
        if wide.multiples.within(low, high) or near.pairs.within(low, high):
            return True
        if any_pair and self._operands.totals.within(low, high):
            return True
        return (any_pair or len(self._operands.prices) <= _FEW) and wide.pairs.within(low, high)

    def _has_percentage(self, low: float, high: float, quantity: Quantity) -> bool:
        sentence = self._reply.sentence(quantity.start)
        if wording.A_DISCOUNT.match(self._reply.lower, quantity.end) and not (
            self._shows_its_working or wording.WORKED_OUT.search(sentence) or "that" in sentence
        ):
            return False
        if self._over(money=False, wide=True).percentages.within(low, high):
            return True
        is_share = wording.SHARE.search(sentence) or wording.ASKS_FOR_A_SHARE.search(
            self._evidence.question
        )
        if is_share and Arithmetic(self._operands.named).percentages.within(low, high):
            return True
        percentages = (100 * rate for rate in self._operands.rates[:_FEW])
        others = Arithmetic(n for n in percentages if not low <= n <= high)
        return (is_calculated(quantity, self._reply) or bool(is_share)) and (
            others.pairs.within(low, high)
            or self._over(money=True, wide=True).percentages.within(low, high)
        )

    def _has_duration(self, low: float, high: float, unit: int, calculated: bool) -> bool:
        operands, seconds = self._operands, (low * unit, high * unit)
        if unit <= HOUR and seconds[1] < DAY:
            # A timetable adds up in too many ways to tell.
            timetable = calculated and len(self._evidence.looked_up.index(times_in)) > _FEW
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

    @lazy
    def _bills(self) -> Numbers:
        operands = self._operands
        amounts = [*operands.named, *operands.just_said(money=True)]
        return Arithmetic(amounts, operands.factors, operands.rates).bills

    @lazy
    def _durations(self) -> Arithmetic:
        return Arithmetic(known_durations("", self._evidence), self._operands.implied_factors)

    @lazy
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
