"""A price that is in a result, but in another row than the one that the reply names."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from .evidence import Evidence
from .figures import NUMBER, SIGNS, Measure, to_float
from .quantities import Quantity
from .reply import Kind, Reply, Value
from .wording import is_calculated

# The name, and then nothing but a verb: "INV-204 was", "**Sea View Room**:".
_NAMED = re.compile(
    r"((?:[A-Z][\w'-]* ){0,4}[A-Z][\w'-]{2,})[*,)]*"
    r"(?: (?:is|was|costs?|is for|was for)|[*]*:[*]*| -)(?: only| just)? [*]*$"
)
_MOST_CHARACTERS = 20_000


def misplaced(quantities: list[Quantity], reply: Reply, evidence: Evidence) -> Iterator[Value]:
    for quantity in quantities:
        if quantity.measure is not Measure.MONEY:
            continue
        named = _NAMED.search(reply.text, max(0, quantity.start - 80), quantity.start)
        if not named or is_calculated(quantity, reply):
            continue
        name = named[1].lower().removeprefix("the ")
        rows = evidence.index(_rows)
        if _belongs_elsewhere(quantity.value, name, rows):
            yield Value(Kind.PRICE, quantity.start, quantity.end, named[1])


def _belongs_elsewhere(price: float, name: str, rows: list[dict[str, str]]) -> bool:
    own = [row for row in rows if any(f" {name} " in f" {text} " for text in row.values())]
    if not own:
        return False
    spellings = {f"{price:g}", f"{price:.1f}", f"{price:.2f}", f"{price * 100:.0f}"}
    alike = (row for row in rows if row.keys() == own[0].keys())
    fields = {
        field for row in alike for field, text in row.items() if text.lstrip(SIGNS) in spellings
    }
    # The named row may hold the price in any field, or be bought several times over.
    held = (to_float(n) for row in own for text in row.values() for n in re.findall(NUMBER, text))
    each = (to_float(n) for field in fields for n in re.findall(NUMBER, own[0][field]))
    prices = [*held, *(number * times for number in each for times in range(2, 13))]
    return bool(fields) and all(abs(price - n / scale) >= 1 for n in prices for scale in (1, 100))


def _rows(evidence: Evidence) -> list[dict[str, str]]:
    """Every object in the latest JSON results, with its fields as text."""
    rows: list[dict[str, str]] = []

    def keep(row: dict[str, Any]) -> dict[str, Any]:
        rows.append({field.lower(): str(value).lower() for field, value in row.items()})
        return row

    room = _MOST_CHARACTERS
    for record in evidence.records:
        if (room := room - len(record)) < 0:
            return []  # an older row may give the name another price
        with suppress(ValueError, RecursionError):
            json.loads(record, object_hook=keep)
    return rows
