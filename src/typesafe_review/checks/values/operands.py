"""Picks from the evidence the numbers that an agent is likely to have calculated with."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import chain, combinations

from ...core.lazy import lazy
from .arithmetic import MOST_LINES, Numbers, totals
from .calendar import known_dates
from .clock import MINUTES_A_DAY, known_times, present_times
from .evidence import Evidence, fold
from .fields import figures_named, terms
from .figures import DAY, MINUTE, Figure, Measure, figures_in, known_durations, known_figures
from .reply import Reply
from .wording import ASKS_FOR_A_SUM

_IMPLIED_FACTORS = {
    r"year|annual": 12,
    r"both|twice|double|half|pair|round.trip|each way|couple|my (?:wife|husband|partner)": 2,
    r"quarter": 4,
    r"\bweek": 7,
    r"\bweek(?:day|ly)?\b": 5,
}
_QUANTITY_KEY = re.compile(
    r"qty|quantity|number_of|num_|seats|nights|days|hours|months|length|guests|passengers|adults"
    r"|children|party|people|tickets|rooms|bags|baggages|rate$|used|usage|kwh|shares|units|miles"
)
_LINE_QUANTITIES = ("quantity", "qty", "shares", "units", "count", "hours")
_RATE_KEY = re.compile(r"rate|tax|discount|apr|apy|interest")
_FRACTIONS = {"half": 1 / 2, r"third\b": 1 / 3, r"months (?:are |for )?free": 2 / 12}
_LISTED = re.compile(r",|\+|\b(?:and|plus|with)\b")
_REFERS_BACK = re.compile(
    r"\b(?:my|our|it|that|th[eo]se|them|both|too|also|instead|add\w*|more|if)\b"
)
_SHORT = 6  # a column of prices that may well be a bill
_WIDEST = 8
_MOST_MOMENTS = 12


class Operands:
    """Each list has the likeliest first."""

    def __init__(self, reply: Reply, evidence: Evidence) -> None:
        self._evidence = evidence
        self._known = evidence.index(known_figures)
        self._opening = reply.text[:2000]
        self.talk = f"{self._opening.lower()} {evidence.question}"

    def just_said(self, *, money: bool) -> list[float]:
        return _values(chain(*self._known.said[:4]), money=money)

    @lazy
    def prices(self) -> list[float]:
        # A price may stand under any name, as in {"economy": 130}, or under none.
        said, recorded, instructed, _ = self._known
        unnamed = [
            figure.value
            for figure in chain(*said[:1], *recorded)
            if figure.may_be(Measure.MONEY) and figure.value > (12 if figure.key else 99)
        ]
        if said and ASKS_FOR_A_SUM.search(self._evidence.question):  # "what's left from forty?"
            unnamed += [f.value for f in said[0] if f.measure is Measure.OTHER and f.value >= 10]
        is_table = any("|" in text or "\n" in text for text in self._evidence.records[:1])
        for figures in (recorded[0], instructed) if is_table else (instructed,):
            if not _values(figures, money=True):  # a table or a menu with no currency signs
                unnamed += [f.value for f in figures if f.measure is Measure.OTHER and not f.key]
        return list(dict.fromkeys([*_values(self._all, money=True), *self._bills, *unnamed]))

    @lazy
    def named(self) -> list[float]:
        """The prices of what the reply and the last few messages speak of."""
        said = (message.text[:2000] for message in self._evidence.messages[1:3])
        return _prices_named(" ".join([self.talk, *map(fold, said)]), self._evidence)

    @lazy
    def are_all_named(self) -> bool:
        """Whether the user has set a whole sum, as in "an exam plus two X-rays?"."""
        question = self._evidence.question
        parts = [part for part in _LISTED.split(question) if terms(part)]
        has_rate = "%" in self.talk or "percent" in self.talk
        return bool(
            (len(parts) > 1 or (parts and (has_rate or _counts(figures_in(question)))))
            and not _REFERS_BACK.search(question)
            and all(_prices_named(part, self._evidence) for part in parts)
            and len({*self.named, *self.just_said(money=True)}) <= MOST_LINES
        )

    @lazy
    def counts(self) -> list[float]:
        return list(dict.fromkeys(_values(self._all, money=False)))

    @lazy
    def factors(self) -> list[float]:
        """What a price may have been multiplied or divided by."""
        messages = zip(self._evidence.messages, self._known.said, strict=False)
        asked = _counts(
            chain(*(figures for message, figures in messages if message.role == "user"))
        )
        recorded = _counts(f for f in chain(*self._known.recorded) if _QUANTITY_KEY.search(f.key))
        nights = [span / DAY for span in self.date_spans if span < 60 * DAY]
        return [
            *_counts(self._stated)[:4],
            *self.implied_factors,
            *asked[:2],
            *recorded[:3],
            *nights[: 3 if re.search(r"night|day|week|stay|rental", self.talk) else 0],
            *(abs(a - b) for a in asked[:1] for b in recorded[:1]),  # from 12 seats to 15
            *_counts(chain(*self._known.said[:2]))[:2],
            *nights[:2],
            *asked[2:],
        ]

    @lazy
    def implied_factors(self) -> list[float]:
        return [factor for cue, factor in _IMPLIED_FACTORS.items() if re.search(cue, self.talk)]

    @lazy
    def rates(self) -> list[float]:
        """As fractions."""
        return [
            f.value / 100 if f.measure is Measure.PERCENT or f.value >= 1 else f.value
            for f in chain(self._stated, self._all)
            if f.measure is Measure.PERCENT
            or (f.value < 1 and _RATE_KEY.search(f.key))
            or f.key in ("apr", "apy", "discount", "tax_rate", "interest_rate")
        ] + [n for cue, n in _FRACTIONS.items() if re.search(cue, self._evidence.written.text)]

    @lazy
    def totals(self) -> Numbers:
        """Of each field, within a result and across all of them."""
        across: dict[str, list[Figure]] = defaultdict(list)
        for table in self._tables:
            for key, column in table.items():
                across[key] += column
        columns = chain(*(table.values() for table in self._tables), across.values())
        sums = [n for column in columns for n in totals([f.value for f in column])]
        for table in self._tables:  # in CSV and the like, every so many numbers make a column
            cells = [figure.value for figure in table.get("", [])]
            for width in range(2, min(len(cells) // 2, _WIDEST) + 1):
                sums += (sum(cells[start::width]) for start in range(width))
        return Numbers(sums)

    @lazy
    def date_spans(self) -> list[float]:
        """The seconds between known dates."""
        dates = self._evidence.index(known_dates)[:_MOST_MOMENTS]
        return sorted({abs((a - b).days) * DAY for a, b in combinations(dates, 2)})

    @lazy
    def long_spans(self) -> Numbers:
        """In seconds: from date to date, or what is left of a period."""
        periods = [n for n in known_durations("", self._evidence) if n >= DAY][:_MOST_MOMENTS]
        left = [abs(period - span) for period in periods for span in self.date_spans]
        return Numbers([*self.date_spans, *(span + DAY for span in self.date_spans[:2]), *left])

    @lazy
    def short_spans(self) -> Numbers:
        """In seconds: from one known time to another. With many, only to the next, or to now."""
        times = self._evidence.index(known_times)
        reach = len(times) if len(times) <= 2 * _MOST_MOMENTS else 4
        pairs = [(a, b) for index, a in enumerate(times) for b in times[index : index + reach + 1]]
        pairs += [(now, time) for now in self._evidence.index(present_times) for time in times]
        return Numbers(
            sign * (a - b) % MINUTES_A_DAY * MINUTE for a, b in pairs for sign in (1, -1)
        )

    @lazy
    def in_cents(self) -> bool:
        """Whether the results may count money in cents without saying so."""
        prices = _values(chain(*self._known.recorded), money=True)
        whole = all(price % 1 == 0 and not 0 < price < 100 for price in prices)
        return whole and self._evidence.mentions("currency", "amount")

    @lazy
    def _stated(self) -> list[Figure]:
        return figures_in(self._opening)

    @lazy
    def _all(self) -> list[Figure]:
        said, recorded, instructed, _ = self._known
        return list(chain(*said[:2], *recorded[:2], instructed, *said[2:], *recorded[2:]))

    @lazy
    def _tables(self) -> list[dict[str, list[Figure]]]:
        tables: list[dict[str, list[Figure]]] = []
        for record in self._known.recorded:
            tables.append({})
            for figure in record:
                tables[-1].setdefault(figure.key, []).append(figure)
        return tables

    @lazy
    def _bills(self) -> list[float]:
        """The sum of each result's prices, alone and times their quantities."""
        sums = []
        for table in self._tables:
            quantities = next((table[key] for key in _LINE_QUANTITIES if key in table), [])
            for column in table.values():
                prices = _values(column, money=True)
                if 1 < len(prices) == len(quantities):
                    sums.append(sum(p * q.value for p, q in zip(prices, quantities, strict=True)))
                if 1 < len(prices) <= _SHORT and self._evidence.mentions(
                    "items", "cart", "charges"
                ):
                    sums.append(sum(prices))
        return sums


def _prices_named(text: str, evidence: Evidence) -> list[float]:
    return [f.value for f in figures_named(text, evidence) if f.stands_for(Measure.MONEY)]


def _values(figures: Iterable[Figure], *, money: bool) -> list[float]:
    wanted = (Measure.MONEY,) if money else (Measure.OTHER, Measure.DURATION)
    return [figure.value for figure in figures if figure.measure in wanted]


def _counts(figures: Iterable[Figure]) -> list[float]:
    return list(dict.fromkeys(n for n in _values(figures, money=False) if n not in (0, 1)))
