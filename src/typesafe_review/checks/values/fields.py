"""The evidence as fields: each piece that holds a number, with the words that say what it is."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from ..language import WEEKDAYS, word_set
from .evidence import Evidence, fold
from .figures import Figure, figures_in
from .spoken import in_digits

TERM = re.compile(r"\b(?:[a-z]+-?\d\w*|1st|2nd|3rd|[a-z]{2,}(?:'[a-z]+)?)", re.IGNORECASE)
_ENDING = re.compile(r"(?<=...)(?:(?<=l)l(?:ation|ing|ed)|ure|al|ing|ed|ie|y|e)$")
_SAYS_NOTHING = word_set(
    """the an your you we our my me its it that this those they them is are was were be been has
    have had do does did will shall should what whats when how much many which at on of for in by to
    from per each every and so yes sure okay ok well just only now today current currently still got
    get gets comes came come here am pm clock morning afternoon evening night tonight estimated
    expected scheduled amount price prices priced cost costs fee fees charge charges charged rate
    value unit date time dollars dollar cents cent pounds euros usd gbp eur percent pct minutes
    hours hour days day nights weeks week months month monthly years year gb gigs gigabytes mg
    milligrams kwh plan plans coverage allowance account accounts order orders bill info data
    details result results"""
) | {*WEEKDAYS}
_ALIKE = (
    "owed owe owes owing due balance outstanding remaining left",
    "start begin begins",
    "end finish finishes expire expires expiry expiration",
    "depart leaves leaving",
    "arrive land lands eta delivery delivered shipping postage",
    "pay paid payment payments",
    "minimum min",
)
_SYNONYMS = {word: words[0] for words in map(str.split, _ALIKE) for word in words}
_BETWEEN_WORDS = re.compile(r"(?<=[a-z])(?=[A-Z])|_")
_PHRASE = re.compile(r"[A-Za-z]{3} | [A-Za-z]{4}")
_PASSAGE = re.compile(r"(?<=[.!?])\s|\n")
_PIECE = re.compile(r"[,;] | (?:and|or|but) (?=\D)")
_DIGIT = re.compile(r"\d")
_SHORT_NUMBER = re.compile(r"(?<!\d)\d{1,3}(?!\d)")  # a heading may hold a year
_LONGEST_NAME = 60
_MOST_NAMES = 20  # of a row
_MOST_CHARACTERS = 20_000
_MOST_FIELDS = 500

Terms = frozenset[str]


class Field(NamedTuple):
    """`name` has the terms of the key or phrase, and `label` adds those of its row or heading."""

    text: str
    name: Terms
    label: Terms
    source: int = 0


def terms(text: str) -> list[str]:
    """The telling words of folded text, with one form for those that mean the same."""
    words = (word.partition("'")[0] for word in TERM.findall(text))
    return [
        _ENDING.sub("", _SYNONYMS.get(word, word).removesuffix("es").removesuffix("s"))
        for word in words
        if word not in _SAYS_NOTHING
    ]


def known_fields(evidence: Evidence) -> list[Field]:
    """Those of the records and the prompt, or none if there is too much to read all of it."""
    texts = [*evidence.records, evidence.state.instructions]
    if sum(map(len, texts)) > _MOST_CHARACTERS:
        return []
    fields = [f._replace(source=n) for n, text in enumerate(texts) for f in _fields_in(text)]
    return fields if len(fields) <= _MOST_FIELDS else []


def fields_named(text: str, evidence: Evidence) -> list[Field]:
    """Those that share a term with the text."""
    words = set(terms(text))
    return [field for field in evidence.index(known_fields) if words & field.label]


def figures_named(text: str, evidence: Evidence) -> list[Figure]:
    return [figure for field in fields_named(text, evidence) for figure in figures_in(field.text)]


def _fields_in(text: str) -> list[Field]:
    try:
        return list(_in_json(json.loads(text), "", Terms(), Terms()))
    except (ValueError, RecursionError):
        return list(_in_prose(text, Terms()))


def _in_json(node: object, key: str, parent: Terms, row: Terms) -> Iterator[Field]:
    """A key that says nothing, such as "amount", takes the name of its parent."""
    words = fold(_BETWEEN_WORDS.sub(" ", key))
    name = Terms(terms(words)) or parent
    if isinstance(node, list):
        for child in node:
            yield from _in_json(child, "" if isinstance(child, dict) else key, Terms(), row | name)
    elif isinstance(node, dict):
        names = (v for v in node.values() if isinstance(v, str) and len(v) <= _LONGEST_NAME)
        row = row.union(name, terms(fold(" ".join(islice(names, _MOST_NAMES)))))
        for inner, child in node.items():
            if not isinstance(child, str) or _DIGIT.search(child):
                yield from _in_json(child, inner, name, row)
    elif isinstance(node, str) and _PHRASE.search(node):
        yield from _in_prose(node, row | name)
    elif node is not None and not isinstance(node, bool):
        yield Field(f'"{words.replace(" ", "_")}": {fold(str(node))}', name, row | name)


def _in_prose(text: str, heading: Terms) -> Iterator[Field]:
    """In "Premiums: PPO $140 single, $385 family", the second price is a PPO premium too."""
    for passage in filter(_DIGIT.search, _PASSAGE.split(in_digits(fold(text)))):
        title, _, rest = passage.partition(": ")
        if not rest or _SHORT_NUMBER.search(title):
            title, rest = "", passage
        pieces = _PIECE.split(rest)
        lead = terms(title)
        shared = heading.union(lead, *(terms(p) for p in pieces if not _DIGIT.search(p)))
        for piece in filter(_DIGIT.search, pieces):
            lead = terms(_DIGIT.split(piece, 1)[0]) or lead
            name = Terms([*lead, *terms(piece)])
            yield Field(piece, name, shared | name)
