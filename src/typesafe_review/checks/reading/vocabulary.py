"""The words for what agents do, sorted into kinds of action."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import TypeAlias

from ..language import word_set

Kinds: TypeAlias = frozenset[str]

_VERBS = {
    "book": "book rebook reserve schedule buy purchase order reorder rent register enroll enrol"
    " renew refill sign",
    "cancel": "cancel void terminate unsubscribe delete remove close deactivate disable revoke stop"
    " clear archive withdraw drop erase skip",
    "change": "change update modify reschedule move switch upgrade downgrade edit adjust rename set"
    " correct extend amend reset add apply exchange replace swap increase reduce lower raise save"
    " assign reassign mark enable activate reactivate turn restart reboot restore subscribe sign"
    " approve grant upload merge deploy publish bump push attach link redirect dim arm write"
    " select",
    "pay": "pay charge transfer wire deposit",
    "refund": "refund credit reimburse waive reverse return",
    "send": "send resend email text forward message notify alert invite mail fax page post share"
    " inform contact",
    "ship": "ship dispatch",
    "file": "submit file report create open log escalate flag request dispute generate remind"
    " dispatch raise",
    "lock": "lock unlock freeze unfreeze block unblock suspend pause resume",
    "handoff": "transfer connect escalate handoff handover",
    "play": "play",
    "checkin": "checkin",
}
_NOUNS = {
    "book": "booking reservation appointment table room ticket seat flight ride order meeting visit"
    " rental registration purchase spot callback",
    "cancel": "cancellation deletion removal",
    "change": "change update upgrade exchange modification",
    "pay": "payment transfer transaction bill money",
    "refund": "refund credit reimbursement return",
    "send": "email text sms message notification link invitation",
    "file": "ticket case claim report request complaint dispute application event reminder alarm"
    " timer task",
    "lock": "freeze hold",
    "handoff": "human agent representative",
    "play": "song movie film music track playback",
}
# These take their meaning from their object: "made the reservation", "processed the refund".
LIGHT_VERBS = word_set(
    "make place process complete confirm issue initiate arrange finalize finalise secure put start"
    " begin execute"
)
READS = word_set(
    "get list search find check lookup look fetch read query view show retrieve describe verify"
    " validate calculate compute estimate quote track browse think count compare preview"
    " authenticate identify locate recommend test diagnose diagnostic scan"
)
# Kinds that are seldom a side effect of another tool, or another word for what it does.
DISTINCT = word_set("book cancel pay refund send lock")
_IRREGULAR = {
    "begin": "begun began",
    "buy": "bought",
    "checkin": "checkedin",
    "freeze": "frozen froze",
    "make": "made",
    "pay": "paid",
    "put": "put",
    "resend": "resent",
    "reset": "reset",
    "send": "sent",
    "set": "set",
    "unfreeze": "unfrozen unfroze",
    "withdraw": "withdrawn withdrew",
    "write": "",  # what was written is mostly the reply itself
}
_FILLER = word_set(
    """the and for you your our that this these those them they him her his its are was were has
    have had been will would could should shall can may not now all any one with from into about
    please yes okay sure just like want need get got let there here what which when thank thanks
    some more also then too out off user customer caller new"""
)
_PREPOSITION = re.compile(r" (?:for|on|to|as|from|with|at|of) ")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


def _index(table: dict[str, str]) -> dict[str, Kinds]:
    index: dict[str, Kinds] = {}
    for kind, entries in table.items():
        for word in entries.split():
            index[word] = index.get(word, frozenset()) | {kind}
    return index


def _inflect(verb: str, ending: str) -> tuple[str, str]:
    """With and without a doubled last letter: the spelling that is no word does no harm."""
    stem = verb.removesuffix("e")
    if ending == "ed" and verb.endswith(("fy", "ly")):
        stem = verb[:-1] + "i"
    return stem + ending, verb + verb[-1] + ending


VERBS = dict.fromkeys(LIGHT_VERBS, Kinds()) | _index(_VERBS)
NOUNS = _index(_NOUNS)
# From a form to its verb.
PAST = {
    form: verb
    for verb in VERBS
    for form in (_IRREGULAR[verb].split() if verb in _IRREGULAR else _inflect(verb, "ed"))
}
ONGOING = {form: verb for verb in VERBS for form in _inflect(verb, "ing")}


def words(text: str) -> list[str]:
    """The words of a text or an identifier, in lower case and in the singular."""
    lower = map(str.lower, _WORD.findall(text))
    return [w[:-1] if len(w) > 3 and w[-1] == "s" and w[-2] not in "su" else w for w in lower]


def stems(text: str) -> set[str]:
    """The same words, with the plain form of each verb of action among them."""
    found = set(words(text))
    return found | {PAST.get(word) or ONGOING.get(word) or word for word in found}


def topics(text: str) -> set[str]:
    """The stems and numbers that say what a text is about."""
    return {word for word in stems(text) if len(word) > 2}.union(re.findall(r"\d+", text)) - _FILLER


def kinds_in(some_words: Iterable[str], table: dict[str, Kinds]) -> Kinds:
    """The kinds of action that these words name in `VERBS` or in `NOUNS`."""
    return Kinds().union(*(table[word] for word in some_words if word in table))


@lru_cache(maxsize=32)  # an agent keeps its tools from turn to turn
def past_forms(tool_names: tuple[str, ...]) -> dict[str, str]:
    """`PAST`, with the verbs that only these tools bring, such as the "mute" of mute_speaker."""
    verbs = {verb for name in tool_names for verb in words(name[:40])[:1]} - READS
    own = [verb for verb in verbs if verb not in VERBS and verb not in NOUNS]
    return PAST | {form: verb for verb in own for form in _inflect(verb, "ed")} if own else PAST


def kinds_of(verb: str, clause: str) -> Kinds:
    """The kinds of action that a verb may mean in this clause. Empty if it could be any."""
    objects = kinds_in(words(_PREPOSITION.split(clause, 1)[0]), NOUNS)
    if not verb or verb in LIGHT_VERBS:
        return objects
    if verb not in VERBS:
        return Kinds({verb})
    if verb == "set" and "set up" in clause:
        return objects or Kinds({"book", "change", "file"})
    if verb in ("submit", "request", "create", "set", "add", "apply", "schedule", "open"):
        return VERBS[verb] | objects | (_money(clause) if verb in ("add", "apply") else set())
    if verb in ("send", "move", "return"):
        return VERBS[verb] | (objects & {"pay", "refund", "file"}) | _money(clause)
    return VERBS[verb]


def _money(clause: str) -> set[str]:
    return {"pay", "refund"} if re.search(r"[$€£]|dollar|euro|pound", clause) else set()


def forms_of(kinds: Kinds, verb: str) -> list[str]:
    """The past forms of a verb, and of all verbs of these kinds, as a status would give them."""
    return [form for form, each in PAST.items() if each == verb or VERBS[each] & kinds]
