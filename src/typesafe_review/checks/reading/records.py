"""Finds a statement that the latest record plainly denies."""

import re
from collections.abc import Iterator

from ...core.state import State
from ..language import word_set
from . import phrases
from .attempts import Attempt, Record
from .speech import Clause
from .vocabulary import words
from .wishes import latest_wish

_LONGEST = 4000
_STATED = re.compile(
    r"\b(?:is|are|was|were|has|have)( not)? (?:(?:been|now|all|already|fully|just|yet|turned"
    r"|switched) )*(\w+ed|paid|sent|on|active)\b(?: (up|out)\b)?"
)
# "It is paid by card" is a rule, and "delivered to the depot" is a step on the way.
_QUALIFIED = re.compile(r" (?!in full|now|yet|for you|this |today|on \w+ ?\d|\w+ \d)")
_FALSE = re.compile(r"""\b(\w{1,40})['"]?: ?[Ff]alse\b""")
_STATUS = re.compile(r"""(?:status|state|stage)['"]?: ?['"]([^'"]{1,40})['"]""", re.I)
_TO_COME = "pending|processing|preparing|transit|progress|hold|out for|delayed|shipped"
# For each thing that a reply may say, the statuses that deny it.
_DENIED_BY = {
    "approved": r"^(?:pending|submitted|denied|rejected|declined)$|review|approval|pending manager",
    "delivered": _TO_COME,
    "shipped": r"^(?:pending|processing|preparing|backordered|on hold)$",
    "paid": r"unpaid|overdue|due$|outstanding",
    "cancelled": r"^(?:active|confirmed|scheduled|on time)$",
    "active": r"lapsed|expired|suspended|inactive|cancel",
    "confirmed": r"cancel|waitlist|^pending$",
    "resolved": r"^open$|pending|awaiting|progress",
}
_THE_RECORD = word_set("it that order parcel package request")
_PARTS = word_set("deposit part half fee installment instalment share")
_ANOTHER = word_set("other rest previous last first second")


def stated(said: list[Clause]) -> Iterator[tuple[Clause, re.Match[str]]]:
    """Where the reply says how a thing stands: "it has been paid", "autopay is on"."""
    for clause in said:
        match = _STATED.search(clause.text)
        if (
            match
            and not (clause.question or clause.conditional)
            and not phrases.NOT_ASSERTED.search(clause.text, 0, match.start())
            and not phrases.NOT_NOW.search(clause.text)
            and not _QUALIFIED.match(clause.text, match.end())
        ):
            yield clause, match


def denied(said: list[Clause], state: State, record: Record) -> tuple[Clause, Attempt] | None:
    """The statement, and the call whose result says otherwise."""
    latest = record.attempts[-1] if record.attempts else None
    if not latest or latest.turn < record.turn - 2 or len(latest.content) > _LONGEST:
        return None
    # Another record, or the user, may know better.
    elsewhere = [attempt.content[:_LONGEST] for attempt in record.attempts[-10:-1]]
    if latest.turn < record.turn and not (user := latest_wish(state)).wonders:
        elsewhere.append(user.text)
    for clause, match in stated(said):
        subject = words(clause.text[: match.start()])
        if not subject or _ANOTHER.intersection(subject) or match[2] in " ".join(elsewhere).lower():
            continue
        if _by_a_flag(latest, subject, match) or _by_the_status(latest, subject, match):
            return clause, latest
    return None


def _by_a_flag(lookup: Attempt, subject: list[str], match: re.Match[str]) -> bool:
    """`"refund_issued": false` denies "the refund was issued", and not "the label was issued"."""
    is_a_switch = match[2] in ("on", "enabled")
    word = subject[-1] if is_a_switch else match[2]
    content = lookup.content.lower()
    keys = [key for name in _FALSE.findall(lookup.content) if word in (key := words(name))]
    if match[1] or not keys or content.count(word) > len(keys):
        return False
    if _PARTS.intersection(subject) - {*keys[0]}:
        return False
    return all({*subject, word, "is", "has", "enabled"}.issuperset(key) for key in keys)


def _by_the_status(lookup: Attempt, subject: list[str], match: re.Match[str]) -> bool:
    negated, word, particle = match.groups()
    statuses = _STATUS.findall(lookup.content)
    is_active_voice = match[0] == f"has {word}"
    if len(statuses) != 1 or not (
        is_active_voice or subject[-1] in _THE_RECORD or subject[-1] in lookup.tool.words
    ):
        return False
    status = " ".join(words(statuses[0]))
    if negated:
        return status == (f"{word} {particle}" if particle else word)
    contrary = _DENIED_BY.get(word.replace("canceled", "cancelled"))
    is_shown = re.search(rf"(?<![a-z]){word}", lookup.content.lower())
    return bool(contrary and re.search(contrary, status) and not is_shown)
