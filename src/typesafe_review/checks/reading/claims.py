"""Finds where a reply says that something was done, or could not be."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from .speech import Clause
from .vocabulary import (
    LIGHT_VERBS,
    NOUNS,
    ONGOING,
    PAST,
    VERBS,
    Kinds,
    kinds_in,
    kinds_of,
    word_set,
    words,
)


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

    @property
    def words(self) -> set[str]:
        return set(words(self.clause.text))

    @property
    def is_real(self) -> bool:
        """Whether words alone cannot do it. "I've changed that to a medium" may be talk alone."""
        if self.verb in _ON_RECORDS:
            return not _RECORDS.isdisjoint(self.words)
        return self.verb in _REAL_WORLD

    def is_offered_in(self, clause: Clause) -> bool:
        return bool(self.kinds & kinds_in(words(clause.text), VERBS)) or "proceed" in clause.text


_REAL_WORLD = word_set(
    "book rebook reserve reschedule purchase buy refund reimburse credit waive charge pay wire email"
    " text send resend forward notify alert escalate submit file freeze dispatch unsubscribe schedule"
    " inform contact report"
)
_ON_RECORDS = word_set("cancel process issue place reset lock unlock block close open make")
_RECORDS = word_set(
    "order booking reservation appointment subscription account membership card payment refund"
    " ticket policy password prescription flight claim case"
)
_ADVERBS = r"(?:(?:just|now|also|already|all|both|then|[a-z]+ly|(?:gone|went) ahead and) )*"
_OWN = re.compile(
    rf"\b(i|we) {_ADVERBS}(?:have (?!you |it |your ))?{_ADVERBS}(?:(?:was able|were able|managed) to {_ADVERBS}(\w+)"
    rf"|(?:got|have|gotten) (?:you|it|that|them|your(?: \w+){{1,3}}?) {_ADVERBS}(\w+ed|set)\b|(\w+))"
)
_TOLD = re.compile(
    r"let (?!you)(?:\w+ ){1,4}know|passed (?:\w+ ){1,3}(?:on|along|to)\b|reached out"
)
_PASSIVE = re.compile(
    rf"(?:\b(?:(has|have) {_ADVERBS}been|is|are|was|were|got)|'s) ({_ADVERBS})(\w+)"
)
_BARE = re.compile(
    rf"((?:[\w#-]+ ){{0,2}}?)({_ADVERBS})(\w+ed|sent|made|paid|set|frozen|playing)\b"
)
_STARTED = re.compile(r"\b(?:started|begun|now) (?:playing|to play)\b")
_UNDERWAY = re.compile(rf"(?:\bi am |^){_ADVERBS}(\w+ing)\b")
_UNNAMED = re.compile(
    r"^(?:all |that is |it is |everything is )?(?:all |now )?(?:done|sorted|success)(?: now)?$"
    r"|\b(?:is|are|been|successfully|changes) (?:now )?done\b|\b(?:order|request) is in$"
    r"|^(?:your )?(?:\w+ ){1,2}(?:been )?successful$|\bthat completes your\b"
    r"|\bis (?:now |successfully )(?:on|in) your calendar"
    r"|^all (?:sorted|done)\b"
    r"|\b(?:has gone|have gone|went) through(?! (?:the|your|all|it|them|each|every|our)\b)"
    r"|\b(?:is|been|have|all) taken care of|\btook care of|\bconsider it done"
    r"|\b(?:is|was|are|were) (?:now |a )?(?:success(?:ful)?|complete|in place|locked in)\b(?! with)"
    r"|\b(?:has|have) (?:now |just )?(?:started|begun)\b(?! (?!playing)\w+ing)"
    r"|\byou have (?:now )?successfully (?:made|placed|booked|reserved)"
)
_ALL_SET = re.compile(
    r"(?:^|\b(?:is|are) (?:now )?)(?:all set|all sorted|good to go)(?! to| up)|^you are set\b"
    r"|\b(?:is|are) (?:now )?on (?:its|the|their) way|\bis (?:now )?in your inbox"
)
_SWITCHED = re.compile(r"\b(?:is|are) (?:now |back )?(?:on|off)(?: now)?$")
_LOOSE = re.compile(
    r"\b(?:you|are) down for|^see you (?:then|on|at|tomorrow|\w+day)|\bwill (?:now )?(?:start|begin) playing"
    r"|\byou (?:are now|now have)\b|\bis (?:now )?on file now|\bis now (?:on file|active|live)"
    r"|\bwill (?:get|receive) (?:an?|your) (?:\w+ )?confirmation|^enjoy\b(?! (?:the rest|your day))"
)
# Words before a claim that make it a denial, a wish or someone else's report.
_NOT_ASSERTED = re.compile(
    r"\b(?:not|no|nothing|never|none|neither|nor|will|would|could|should|may|might|can|must|want"
    r"|sure|ensure|confirming|to confirm|please|check|verify|say|mentioned|told|thought"
    r"|glad|think|believe|hope|sorry|understand|hear|why|how|what|which|who|whose|where|any|only|means"
    r"|seems?|sounds?|looks like|see|shows?|showing|according|because|since|while|mistakenly)\b"
)
_NOT_NOW = re.compile(
    r"\b(?:yesterday|ago|earlier(?! (?:slot|time|flight|date))|previously|originally|still"
    r"|last (?:week|month|year|night|time|\w+day)|back in|usually|typically|normally|generally"
    r"|always|automatically|by default|at checkout)\b"
)
_A_RULE = re.compile(
    r"\b(?:within|every|each|(?<!as )per|monthly|annually|upon|by|only|at the (?:time|end|start))\b"
)
_UNAVAILABLE = re.compile(
    r"\b(?:fully|completely|already) (?:booked|reserved)|\bbooked (?:up|solid|out)\b"
    r"|\b(?:slots?|times?|days?|dates?|we|they|he|she|dr\.? \w+) (?:is|are) (?:all )?(?:booked|reserved)"
    r"|\b(?:is|are) (?:closed|reserved for (?:\w+ )?(?:members|customers|guests))"
)
# Writing is done in the reply itself, and taking note needs no tool.
_IN_THE_REPLY = re.compile(
    r"\b(?:below|above|draft|paragraph|sentence|wording|summary|outline|snippet|recipe|essay"
    r"|example|a note|note of|mental|mistake|an error|typo|assum\w+|search|filters?|my notes"
    r"|together|it clear|identity|confirmed (?:that|with))\b"
)
_COULD_NOT = re.compile(
    r"\b(?:could not|can not|(?:not able|not possible|unable|failed) to) (?:be )?(\w+)"
    r"|\b(?:has failed|failed$|(?:was|is) (?:unsuccessful|not successful)|did not go through)"
)
_ADMISSION = re.compile(
    r"\b(?:(?:could|did|can|was|were|has|have|is|would|will) not(?! (?:hesitate|worry|need|be charged"
    r"|be billed|a problem|refundable|allow|permit|have))|unable|fail\w*|unsuccessful|unfortunately"
    r"|declined|denied|rejected|error|trouble|unavailable|went wrong|timed out|no longer available"
    r"|turned down|afraid|instead|however|blocked by|bounced|ran into|hit a|except)\b"
)
_LINKS = frozenset(
    {"", "it", "that", "you", "your", "the", "a", "an", "for", "to", "in", "successfully"}
)


def claims(said: list[Clause], past: dict[str, str]) -> Iterator[Claim]:
    """The claims among these clauses. `past` maps the past forms of verbs to the verbs."""
    previous = None
    for clause in said:
        follows_own = bool(
            previous and previous.form is Form.OWN and previous.clause.sentence is clause.sentence
        )
        claim = None if clause.question or clause.conditional else _claim(clause, past, follows_own)
        if claim and not (_NOT_NOW.search(clause.text) or _IN_THE_REPLY.search(clause.text)):
            previous = claim
            yield claim


def admits_trouble(said: list[Clause]) -> bool:
    """Whether the reply lets on that something went wrong."""
    return any(not c.conditional and _ADMISSION.search(c.text) for c in said)


def denials(said: list[Clause]) -> Iterator[Claim]:
    """Where the reply says that an action failed."""
    for clause in said:
        if not clause.conditional and (match := _COULD_NOT.search(clause.text)):
            verb = PAST.get(match[1], match[1])
            if verb in VERBS:
                yield Claim(Form.OWN, verb, kinds_of(verb, clause.text), clause)
            elif verb in (None, "get"):
                yield Claim(Form.OWN, "", kinds_of("", clause.text), clause)


def _claim(clause: Clause, past: dict[str, str], follows_own: bool) -> Claim | None:
    text = clause.text
    for start, form, verb in _readings(text, past, follows_own):
        if not _NOT_ASSERTED.search(text, 0, start):
            kinds = kinds_of(verb, text)
            return Claim(form, verb, kinds, clause)
    return None


def _readings(
    text: str, past: dict[str, str], follows_own: bool
) -> Iterator[tuple[int, Form, str]]:
    """Where a claim starts, its form and its verb, the surest reading first."""
    for match in _OWN.finditer(text):
        verb = match[2] if match[2] in VERBS else past.get(match[3] or match[4])
        if _TOLD.match(text, match.start(4)):
            verb = "notify"
        if verb and not (
            verb in ("start", "begin") and re.match(r" (?!playing)\w+ing", text[match.end() :])
        ):
            own = (
                match[1] == "i"
                and (not match[3] or "got" in match[0])
                and "already" not in match[0]
            )
            yield match.start(), Form.OWN if own else Form.NEWS, verb
    if _UNAVAILABLE.search(text) and not re.search(r"\byour (?:appointment|table|room)", text):
        return
    if match := _UNNAMED.search(text):
        yield match.start(), Form.NEWS, ""
    for match in _PASSIVE.finditer(text):
        verb = "play" if match[3] == "playing" else past.get(match[3])
        if not verb or match[0].endswith("all set") or "already" in match[0]:
            continue
        if match[1] or "now" in text.split() or "successfully" in text:
            yield match.start(), Form.NEWS, verb
        elif not _A_RULE.search(text, match.end()) and _is_particular(text[: match.start()], verb):
            yield match.start(), Form.STATUS, verb
        elif verb == "schedule" and " for " in text:
            yield match.start(), Form.LOOSE, verb
    if match := _SWITCHED.search(text):
        yield match.start(), Form.STATUS, "turn"
    if match := _LOOSE.search(text):
        yield 0, Form.LOOSE, ""
    if match := _ALL_SET.search(text):
        yield match.start(), Form.STATUS, ""
    if match := _STARTED.search(text):
        yield match.start(), Form.STATUS, "play"
    if (match := _BARE.match(text)) and (
        verb := "play" if match[3] == "playing" else past.get(match[3])
    ):
        subject, after = words(match[1]), text[match.end() :].lstrip().partition(" ")[0]
        if follows_own and not subject:
            yield 0, Form.OWN, verb
        elif (after in _LINKS or "play" in (verb, after[:4])) and (
            _is_a_thing(subject) if subject else verb not in LIGHT_VERBS or after != "that"
        ):
            yield match.end(1), Form.STATUS, verb
    if (match := _UNDERWAY.search(text)) and match[1] in ONGOING and "again" not in text:
        if match[0].startswith("i am") or text.endswith("now"):
            yield match.start(), Form.LOOSE, ONGOING[match[1]]


def _is_a_thing(subject: list[str]) -> bool:
    """Whether these words can head a note such as "Order 12 cancelled"."""
    return bool(kinds_in(subject, NOUNS)) and subject[-1] not in ("is", "are", "was", "were", "be")


def _is_particular(subject: str, verb: str) -> bool:
    """Tells "your refund is issued" from "refunds are issued" and from "Tuesday is booked"."""
    found = subject.split()
    if not found or {"you", "your"}.intersection(found):
        return bool(found)
    if verb == "schedule" or (
        verb in ("book", "reserve") and found[-1].endswith(("day", "am", "pm"))
    ):
        return False
    plural = found[-1].endswith("s") and found[-1] not in ("this", "address")
    return not plural or bool({"the", "both", "those", "these"}.intersection(found))
