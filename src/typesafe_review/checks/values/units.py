"""Units that agents convert between."""

import re
from collections.abc import Iterator

# Each family gives the size of its units in the first of them.
_FAMILIES: tuple[dict[str, float], ...] = (
    {"m|met(?:er|re)s?": 1, "km|kilomet(?:er|re)s?|kph": 1000, "mi|miles?|mph": 1609.344},
    {"m|met(?:er|re)s?": 1, "cm|centimet(?:er|re)s?": 0.01, "mm|millimet(?:er|re)s?": 0.001}
    | {"ft|feet|foot": 0.3048, "inch(?:es)?": 0.0254},
    {"g|grams?": 1, "kg|kilos?|kilograms?": 1000, "lbs?|pounds?": 453.592, "oz|ounces?": 28.35},
    {"ml|millilit(?:er|re)s?": 1, "l|lit(?:er|re)s?": 1000, "gal|gallons?": 3785.41},
    {
        "bytes": 1,
        "kb": 1e3,
        "mb|megabytes?|mbps": 1e6,
        "gb|gigs?|gigabytes?|gbps": 1e9,
        "tb|terabytes?": 1e12,
    },
    {
        "bytes": 1,
        "kb": 2**10,
        "mb|megabytes?": 2**20,
        "gb|gigs?|gigabytes?": 2**30,
        "tb|terabytes?": 2**40,
    },
    {"square met(?:er|re)s?": 1, "square f(?:ee|oo)t|sq": 0.0929},
    {
        "m/s": 1,
        "km/h|kph|kilomet(?:er|re)s (?:per|an) hour": 1 / 3.6,
        "mph|miles (?:per|an) hour": 0.44704,
        "knots": 0.5144,
    },
)
_TEMPERATURE = re.compile(r" ?(?:°|degrees?|fahrenheit|celsius|[fc]\b)")


def unconverted(low: float, high: float, unit: str) -> Iterator[tuple[float, float]]:
    """The range in each other unit. `unit` is the text that follows the number."""
    if _TEMPERATURE.match(unit):
        yield abs(low - 32) / 1.8 - 0.3, abs(low - 32) / 1.8 + (high - low) / 1.8 + 0.3
        yield low * 1.8 + 32, high * 1.8 + 32
        yield low + 273.15, high + 273.15
    for family in _FAMILIES:
        for names, size in family.items():
            if re.match(rf"[ -]?(?:{names})\b", unit):
                for other in family.values():
                    yield low * size / other, high * size / other
