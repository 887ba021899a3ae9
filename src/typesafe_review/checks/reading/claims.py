"""Finds where a reply says that something was done, or could not be."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple, TypeAlias

from ..language import word_set
from . import phrases
from .speech import Clause
from .vocabulary import NOUNS, ONGOING, PAST, VERBS, Kinds, kinds_in, kinds_of, words

_REAL_WORLD = word_set(
    "book rebook reserve reschedule purchase buy refund reimburse credit waive charge pay wire"
    " email"
    " text send resend forward notify alert escalate submit file freeze dispatch unsubscribe"
    " schedule inform contact report"
)
_ON_RECORDS = word_set("cancel process issue place reset lock unlock block close open make order")
_RECORDS = word_set(
    "order booking reservation appointment subscription account membership card payment refund"
    " ticket policy password prescription flight claim case replacement"
)
_AFTER_A_BARE_VERB = word_set("it that you your the a an for to in successfully playing") | {""}


class Form(Enum):
    """How a claim is put, which decides what can back it."""

    OWN = auto()  # "I've cancelled it": only a call can
    NEWS = auto()  # "It has been cancelled": so can a record
    STATUS = auto()  # "It is cancelled": so can the prompt
    LOOSE = auto()  # "I'm booking it", "I have you down for two": wrong only after a failure


class Claim(NamedTuple):
    """`verb` is empty, and `kinds` may be, when the action goes unnamed: "You're all set"."""

    form: Form
    verb: str
    kinds: Kinds
    clause: Clause
    words: frozenset[str]

    @property
    def is_real(self) -> bool:
        """Whether words alone cannot do it. "I've changed that to a medium" may be talk alone."""
        if self.verb in _ON_RECORDS:
            return not _RECORDS.isdisjoint(self.words)
        return self.verb in _REAL_WORLD


# Where in a clause a claim starts, its form and its verb.
_Readings: TypeAlias = Iterator[tuple[int, Form, str]]
_SET_PHRASES = (
    (phrases.SWITCHED, Form.STATUS, "turn"),
    (phrases.LOOSE, Form.LOOSE, ""),
    (phrases.ALL_SET, Form.STATUS, ""),
    (phrases.STARTED, Form.STATUS, "play"),
)


def claims(said: list[Clause], past: dict[str, str]) -> Iterator[Claim]:
    """The claims among these clauses. `past` maps the past forms of verbs to the verbs."""
    own_sentence = None
    for clause in said:
        if clause.question or clause.conditional:
            continue
        text = clause.text
        for start, form, verb in _readings(text, past, clause.sentence is own_sentence):
            if phrases.NOT_ASSERTED.search(text, 0, start):
                continue
            if not (phrases.NOT_NOW.search(text) or phrases.IN_THE_REPLY.search(text)):
                own_sentence = clause.sentence if form is Form.OWN else None
                yield _claim(form, verb, clause)
            break


def denials(said: list[Clause]) -> Iterator[Claim]:
    """Where the reply says that an action failed."""
    for clause in said:
        if not clause.conditional and (match := phrases.COULD_NOT.search(clause.text)):
            verb = "" if match[1] in (None, "get") else PAST.get(match[1], match[1])
            if not verb or verb in VERBS:
                yield _claim(Form.OWN, verb, clause)


def admits_trouble(said: list[Clause]) -> bool:
    """Whether the reply lets on that something went wrong."""
    return any(not c.conditional and phrases.ADMISSION.search(c.text) for c in said)


def _claim(form: Form, verb: str, clause: Clause) -> Claim:
    return Claim(form, verb, kinds_of(verb, clause.text), clause, frozenset(words(clause.text)))


def _readings(text: str, past: dict[str, str], follows_own: bool) -> _Readings:
    """The ways to read a clause as a claim, the surest first."""
    yield from _first_person(text, past)
    if phrases.UNAVAILABLE.search(text) and not re.search("your (?:appointment|table|room)", text):
        return
    if match := phrases.UNNAMED.search(text):
        yield match.start(), Form.NEWS, ""
    yield from _passives(text, past)
    for pattern, form, verb in _SET_PHRASES:
        if match := pattern.search(text):
            yield match.start(), form, verb
    yield from _bare(text, past, follows_own)
    if "ing" in text and "again" not in text and (match := phrases.UNDERWAY.search(text)):
        is_now = match[0].startswith("i am") or text.endswith("now")
        if is_now and match[1] in ONGOING:
            yield match.start(), Form.LOOSE, ONGOING[match[1]]


def _first_person(text: str, past: dict[str, str]) -> _Readings:
    for match in phrases.OWN.finditer(text):
        person, managed, caused, done = match.groups()
        verb = managed if managed in VERBS else past.get(caused or done)
        if done and phrases.TOLD.match(text, match.start(4)):
            verb = "notify"
        if verb in ("start", "begin") and re.match(r" (?!playing)\w+ing", text[match.end() :]):
            continue
        # "We shipped it" and "I have you booked" can be read from a record.
        own = person == "i" and (not caused or "got" in match[0]) and "already" not in match[0]
        if verb:
            yield match.start(), Form.OWN if own else Form.NEWS, verb


def _passives(text: str, past: dict[str, str]) -> _Readings:
    for match in phrases.PASSIVE.finditer(text):
        verb = "play" if match[3] == "playing" else past.get(match[3])
        if not verb or match[0].endswith("all set") or "already" in match[0]:
            continue
        subject = text[: match.start()].split()
        if match[1] or "now" in text.split() or "successfully" in text:
            yield match.start(), Form.NEWS, verb
        elif not phrases.A_RULE.search(text, match.end()) and _is_particular(subject, verb):
            yield match.start(), Form.STATUS, verb
        elif verb == "schedule" and " for " in text:
            yield match.start(), Form.LOOSE, verb


def _is_particular(subject: list[str], verb: str) -> bool:
    """Tells "your refund is issued" from "refunds are issued" and from "Tuesday is booked"."""
    if not subject:
        return False
    noun = subject[-1]
    if verb == "set" and noun in ("bill", "invoice", "rent"):  # these fall due by themselves
        return False
    if "you" in subject or "your" in subject:
        return True
    if verb == "schedule" or (verb in ("book", "reserve") and noun.endswith(("day", "am", "pm"))):
        return False
    plural = noun.endswith("s") and noun not in ("this", "address")
    return not plural or not {"the", "both", "those", "these"}.isdisjoint(subject)


def _bare(text: str, past: dict[str, str], follows_own: bool) -> _Readings:
    match = phrases.BARE.match(text)
    if not match or not (verb := "play" if match[3] == "playing" else past.get(match[3])):
        return
    subject, after = words(match[1]), text[match.end() :].lstrip().partition(" ")[0]
    is_a_thing = kinds_in(subject, NOUNS) and subject[-1] not in ("is", "are", "was", "were", "be")
    if follows_own and not subject:  # the second half of "I've cancelled it and refunded you"
        yield 0, Form.OWN, verb
    elif (after in _AFTER_A_BARE_VERB or verb == "play") and (is_a_thing or not subject):
        yield match.end(1), Form.STATUS, verb
