"""Whether a quantity in the reply stands in the evidence, in any notation or unit."""

import re
from collections.abc import Iterator
from itertools import islice

from ...core.lazy import lazy
from .arithmetic import Numbers
from .evidence import Evidence, Source
from .figures import DAY, HOUR, NUMBER, Measure, figure_at, known_durations, known_figures, to_float
from .quantities import Quantity
from .reply import Reply
from .units import in_other_units

_INSIDE_ANOTHER = re.compile(r"(?:[\w.]|\d[:,]|\d{4}-(?:\d\d-)?)$")
_GOES_ON = re.compile(r"[.,]0*[1-9]|[:-]?\d\d|\d|st\b|nd\b|rd\b|th\b| ?[ap]m\b")
_DATE_OR_TIME = re.compile(r"\d{4}-\d\d-\d\d|\d\d?:\d\d(?::\d\d)?")
_CONTINENTAL = re.compile(
    r"(?=\d)(?<![\d.])(?:(\d{1,3}(?:[. ]\d{3}){0,4}|\d{4,9}),(\d\d?)|(\d{1,3}(?:[. ]\d{3}){1,4}))\b"
)
_AFTER_CODE = re.compile(rf"(?:usd|eur|gbp|inr|rs\.?)({NUMBER})")
_PAIR = re.compile(r"\b(\d{1,4}) (?:(?:dollars|pounds|euros) (?:and )?(\d\d?)|(\d\d|0 \d))\b")
_THOUSANDS_RANGE = re.compile(r" ?(?:-|to|and) ?\D?\d+(?:000|k)\b")
_MOST_PLACES = 50
_WORKING_DAY = 8 * HOUR


def _plain_numbers(text: str) -> Numbers:
    return Numbers(map(to_float, set(re.findall(NUMBER, _DATE_OR_TIME.sub(" ", text)))))


def _other_notations(text: str) -> Numbers:
    """Such as "1.234,50", "USD12" and "4 99"."""
    numbers = set(map(to_float, _AFTER_CODE.findall(text)))
    for whole, part, thousands in set(_CONTINENTAL.findall(text)):
        numbers.add(float(re.sub(r"\D", "", whole or thousands) + "." + part))
    for whole, cents, second in set(_PAIR.findall(text)):
        hundredths = int(whole) * 100 + int(cents or second.replace(" ", ""))
        numbers |= {hundredths, hundredths / 100}
    return Numbers(numbers)


class Known:
    def __init__(self, reply: Reply, evidence: Evidence) -> None:
        self._reply = reply
        self._evidence = evidence

    def has_as_written(self, quantity: Quantity) -> bool:
        """The usual case, and a quick one: the very digits are there, measuring the same thing."""
        value = quantity.value
        spellings = [text.rstrip("0").rstrip(".") for text in (f"{value:.4f}", f"{value:,.4f}")]
        if quantity.measure is Measure.MONEY or quantity.pair:
            spellings.append(f"{value * 100:.0f}")
        source = self._evidence.written
        phrase = self._reply.lower[quantity.start : quantity.end]
        if phrase.endswith("illion") and source.holds(f" {phrase}"):
            return True
        return any(
            _stands_at(source, start, start + len(digits), quantity)
            for digits in dict.fromkeys(spellings)
            for start in islice(source.places(digits), _MOST_PLACES)
        )

    def has(self, quantity: Quantity) -> bool:
        low, high = quantity.bounds(self._reply)
        units = [quantity.seconds] if quantity.seconds else []
        if quantity.seconds == DAY and self._evidence.mentions("pto", "leave", "vacation"):
            units.append(_WORKING_DAY)
        if any(self._durations.within(low * unit, high * unit) for unit in units):
            return True
        ranges = list(self._stored_as(quantity, low, high))
        converted = in_other_units(low, high, self._reply.after(quantity.start))
        return any(
            numbers.within(*bounds)
            for numbers in self._numbers(quantity.measure)
            for bounds in ranges
        ) or any(
            numbers.within(*bounds)
            for bounds in converted
            for numbers in self._numbers(Measure.OTHER)
        )

    def _stored_as(
        self, quantity: Quantity, low: float, high: float
    ) -> Iterator[tuple[float, float]]:
        yield low, high
        if _THOUSANDS_RANGE.match(self._reply.lower, quantity.end):
            yield low * 1000, high * 1000
        if quantity.measure is Measure.PERCENT:
            yield low / 100, high / 100
            yield 100 - high, 100 - low
        elif quantity.pair:
            yield quantity.value * 100 - 0.5, quantity.value * 100 + 0.99
        elif quantity.measure is Measure.MONEY and self._evidence.mentions("currency", "amount"):
            yield low * 100, high * 100  # payment services count in cents

    def _numbers(self, measure: Measure) -> Iterator[Numbers]:
        if measure is not Measure.OTHER:
            yield self._by_measure[measure]
        for source in self._evidence.sources():
            if measure is Measure.OTHER or self._evidence.index(known_figures).cut:
                yield source.index(_plain_numbers)
            yield source.index(_other_notations)

    @lazy
    def _by_measure(self) -> dict[Measure, Numbers]:
        figures = list(self._evidence.index(known_figures).all())
        return {
            measure: Numbers(f.value for f in figures if f.may_be(measure) and not f.seconds)
            for measure in (Measure.MONEY, Measure.PERCENT, Measure.DURATION)
        }

    @lazy
    def _durations(self) -> Numbers:
        return Numbers(known_durations("", self._evidence))


def _stands_at(source: Source, start: int, end: int, quantity: Quantity) -> bool:
    text = source.text
    if _INSIDE_ANOTHER.search(text[max(0, start - 8) : start]) or _GOES_ON.match(text, end):
        return False
    if quantity.measure is Measure.OTHER:
        return True
    figure = figure_at(text, start, end)
    return figure.may_be(quantity.measure) and figure.seconds in (0, quantity.seconds)
