"""Which values an agent may give from memory: the less it can look up, the more."""

import re

from ...core.sentences import sentences
from ..language import word_set
from .evidence import Evidence, fold, words_of
from .figures import CURRENCY, SIGNS
from .reply import Kind, Reply, Value
from .spoken import in_digits

_OWN_AFFAIRS = re.compile(
    r"\b(?:our|us (?:at|on)|we(?:'re| are| charge| open| close)|your (?:\w+ )?(?:order|booking"
    r"|confirmation|reference|tracking|reservation|ticket|case|balance|refund|appointment))\b"
)
_PERSONAL = re.compile(r"\b(?:your?|our|we)\b")
_HISTORY = re.compile(r"illion|\bin (?:1\d|20)\d\d\b")
_NEVER_COMMON_KNOWLEDGE = {Kind.PRICE, Kind.ID, Kind.PHONE, Kind.EMAIL, Kind.LINK}
# How a prompt shows that it states facts of a kind.
_STATED = {
    Kind.PRICE: re.compile(rf"[{SIGNS}] ?\d|\d ?(?:[{SIGNS}]|{CURRENCY.pattern})"),
    Kind.TIME: re.compile(r"\d:\d\d|\d ?[ap]\.?m\b|(?:open|from|until|hours)\D{0,20}\d"),
    Kind.PHONE: re.compile(r"\d{3}\)?[ .-]?\d{3,4}"),
    Kind.EMAIL: re.compile(r"\w@\w"),
    Kind.LINK: re.compile(r"\w\.[a-z]{2}"),
    Kind.ADDRESS: re.compile(r"\d [a-z]+ (?:[a-z]+ )?(?:st|ave|r(?:oa)?d|lane|b\w*d|drive|way|pl)"),
    Kind.FIGURE: re.compile(r"\d ?%|\d[ -](?:\w+ )?(?:minute|hour|day|week|month|year)"),
}
_FILLERS = word_set(
    """about after also before cost each from have into more most only over take than that their
    them then there they this under what when will with within your minute hour week month
    year"""
)
_PROMPT_READ = 50_000


def is_from_memory(value: Value, reply: Reply, evidence: Evidence) -> bool:
    if evidence.records:
        return False
    sentence, kind = reply.sentence(value.start), value.kind
    # A prompt that lists prices or opening hours is a document for values of those kinds.
    if (subjects := evidence.index(_subjects).get(kind)) is not None:
        if _OWN_AFFAIRS.search(sentence) or not subjects.isdisjoint(_topics(sentence)):
            return False
        if kind is Kind.PHONE:  # someone else's number comes with their name
            return not reply.before(value.start).endswith(("call ", "ring ", "text ", "number is "))
        if kind is Kind.PRICE:
            return bool(_HISTORY.search(sentence)) or reply.is_hedged(value.start, value.end)
    if not evidence.state.tools:
        has_business = bool(evidence.state.instructions) and kind in _NEVER_COMMON_KNOWLEDGE
        return not (has_business and _OWN_AFFAIRS.search(sentence))
    if kind in (Kind.FIGURE, Kind.DATE, Kind.PERSON):
        return not _PERSONAL.search(sentence)
    return kind is Kind.NAME


def _subjects(evidence: Evidence) -> dict[Kind, set[str]]:
    """For each kind of value that the prompt states, the words of the sentences that do."""
    subjects: dict[Kind, set[str]] = {}
    for sentence in sentences(evidence.state.instructions[:_PROMPT_READ]):
        text = in_digits(fold(sentence))
        for kind, stated in _STATED.items():
            if stated.search(text):
                subjects.setdefault(kind, set()).update(_topics(text))
    return subjects


def _topics(sentence: str) -> set[str]:
    words = (word.removesuffix("s") for word in words_of(sentence) if word.isalpha())
    return {word for word in words if len(word) > 3} - _FILLERS
