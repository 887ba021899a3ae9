"""Units that agents convert between."""

import re
from collections.abc import Iterator

_METRE, _KILOMETRE, _MILE = "m|met(?:er|re)s?", "km|kilomet(?:er|re)s?", "mi|miles?"
_BYTES = ("bytes", "kb|kbps", "mb|megabytes?|mbps", "gb|gigs?|gigabytes?|gbps", "tb|terabytes?")
# Within a family, the size of each unit on a common scale.
_FAMILIES: tuple[dict[str, float], ...] = (
    {_METRE: 1, _KILOMETRE: 1000, _MILE: 1609.344},
    {_METRE: 1, "cm|centimet(?:er|re)s?": 0.01, "mm|millimet(?:er|re)s?": 0.001}
    | {"ft|feet|foot": 0.3048, "inch(?:es)?": 0.0254},
    {"g|grams?": 1, "kg|kilos?|kilograms?": 1000, "lbs?|pounds?": 453.592, "oz|ounces?": 28.35},
    {"ml|millilit(?:er|re)s?": 1, "l|lit(?:er|re)s?": 1000, "gal|gallons?": 3785.41},
    {"square met(?:er|re)s?": 1, "square f(?:ee|oo)t|sq": 0.0929},
    {"m/s": 3.6, f"kph|{_KILOMETRE}": 1, "mph|miles (?:per|an) hour": 1.609344, "knots": 1.852},
    {names: 1000**power for power, names in enumerate(_BYTES)},
    {names: 1024**power for power, names in enumerate(_BYTES)},
)
_NUMBER = r"[\d.,]+(?: and a half)?[ -]?"
_TEMPERATURE = re.compile(rf"{_NUMBER}(?:°|degrees?|fahrenheit|celsius|[fc]\b)")
_UNITS = [
    (re.compile(rf"{_NUMBER}(?:{names})\b"), [size / other for other in family.values()])
    for family in _FAMILIES
    for names, size in family.items()
]


def in_other_units(low: float, high: float, text: str) -> Iterator[tuple[float, float]]:
    """The bounds of the measurement that `text` starts with, in each related unit."""
    if _TEMPERATURE.match(text):
        celsius = sorted(abs(fahrenheit - 32) / 1.8 for fahrenheit in (low, high))
        yield celsius[0] - 0.3, celsius[1] + 0.3
        yield low * 1.8 + 32, high * 1.8 + 32
        yield low + 273.15, high + 273.15
    for unit, ratios in _UNITS:
        if unit.match(text):
            # Agents convert roughly: 23 kg is "50 pounds".
            yield from ((low * ratio * 0.99, high * ratio * 1.01) for ratio in ratios if ratio != 1)
