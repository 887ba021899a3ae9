"""What the agent says in its own voice, cut into clauses that simple patterns can read."""

import re
from typing import NamedTuple

from ...core.sentences import sentences

# No claim, promise or question is longer, and the patterns stay linear.
_LONGEST_CLAUSE = 300
_QUOTED = re.compile(
    r'```.*?(?:```|\Z)|^>[^\n]*|["“](?:[^"“”\s]{1,40} ){2}[^"“”\n]{1,400}["”]', re.S | re.M
)
# What follows one of these is a text written for the user to send.
_DRAFT = re.compile(
    r"^(?:subject:|dear )|\b(?:draft|template|example|script|wording|version|could (?:say|write))"
    r"\b[^.:\n]{0,80}:[ \r]*$|:[ \r]*\n\s{0,4}(?=(?:hi|hello|hey) )",
    re.M,
)
_CONTRACTION = re.compile(r"can't|cannot|won't|n't|'ve|'ll|'re|'m|'d|'s(?= been| gone)")
_LONG_FORMS = {
    "can't": "can not",
    "cannot": "can not",
    "won't": "will not",
    "n't": " not",
    "'ve": " have",
    "'ll": " will",
    "'re": " are",
    "'m": " am",
    "'d": " would",
    "'s": " has",
}
_IS = re.compile(
    r"(that|\bit|what|here|thing|order"
    r"|\w(?='s (?:on|in|off|all|now|there|coming|\w+ed(?= (?:in|for|up|now)\b|[.,!]))\b))'s\b"
)
# Verbs of several words, as the one word that the patterns know.
_PHRASAL = {
    r"\b(check(?:ed)?) (?:me |you |us )?in\b(?! (?:with|the|our|on))": r"\1in",
    r"\bcall(ed)? (?:it |that )?off\b": r"cancel\1",
    r"\bgone (?:out|over|off) to\b": "been sent to",
}
_BREAK = re.compile(
    r"[,;:!.](?:\s|$)|[—–…()]|\.\.\.| - "
    r"| (?<!ahead )(?:and(?! running| (?:what )?(?:time|day|date) (?!of))|but|so) "
    r"|[.,!](?<=[a-z]{3}.)(?=[a-z]{1,20} )"
)
_CONDITION = re.compile(
    r"\b(?:if|(?<!this )once|when|whenever|after|until|unless|whether|before|as soon as|in case"
    r"|assuming|suppose|provided that|as long as|says|said|wrote|you mentioned)\b"
)
_QUESTION = re.compile(
    r"(?:what|which|who|where|when|why|how|is|are|was|were|do|does|did|has|have|can|could|may"
    r"|shall|should|will|would|want)\b"
)
# A sign-off, or the offer of a receipt. "Anything else before I book?" leaves the matter open.
_SIGN_OFF = re.compile(
    r"(?:(?:is there|do you need|need|(?:can|may) i (?:help|do|assist)(?: you)?(?: with)?) )?"
    r"(?:(?:any|some)thing (?:else|more)|any (?:other|more) questions)"
    r"(?:\?|$| (?:today|for you|(?:that )?(?:i can|you need|you would like))(?!.* before))"
    r"|(?:please )?(?:do not hesitate|feel free) to|(?:i )?hope (?:that|this) helps"
    r"|if (?:you (?:need|have)|there(?:'s| is)) any(?:thing else| (?:\w+ )?questions)"
    r"|(?:what|how) else (?:can|may) i|(?:is|will) that (?:be )?(?:all|everything)(?: \w+)?\?"
    r"|(?:please |just )?let (?:me|us) know if (?:you (?:need|have)|there(?:'s| is)) any"
    r"|(?:would you like|(?:do you )?want|shall i) (?:\w+ ){1,5}(?:confirmation|receipt|reminder)"
    r"(?: (?:text|email|by \w+|too|as well))?\?"
)


class Clause(NamedTuple):
    """`text` is in plain form; `sentence` is the whole sentence as the agent wrote it.

    A clause is `conditional` from the first "if", "once" or "she says" of its sentence on.
    """

    text: str
    sentence: str
    question: bool
    conditional: bool


def plain(text: str) -> str:
    """Lower case, with contractions written out and no Markdown emphasis."""
    text = text.lower().replace("’", "'").replace("*", "").replace(" re-", " re")
    if "'" in text:
        text = _IS.sub(r"\1 is", _CONTRACTION.sub(lambda match: _LONG_FORMS[match[0]], text))
    if "check" in text or " off" in text or " gone" in text:
        for phrase, verb in _PHRASAL.items():
            text = re.sub(phrase, verb, text)
    return text


def without_sign_off(said: list[Clause]) -> list[Clause]:
    """The clauses but for a closing "Anything else?", which takes back nothing that they say."""
    start = max(len(said) - 4, 1)
    kept, closing = said[:start], None
    for clause in said[start:]:
        if _SIGN_OFF.match(clause.text):
            closing = clause.sentence
        elif clause.sentence is not closing:
            kept.append(clause)
    return kept


def clauses(reply: str) -> list[Clause]:
    """The reply's clauses, without code, long quotations and drafts."""
    if any(mark in reply for mark in '`>"“'):
        reply = _QUOTED.sub(" ", reply)
    if "\n" in reply and (draft := _DRAFT.search(reply.lower())):
        reply = reply[: draft.end()]
    found = []
    for sentence in sentences(reply):
        parts = [part.strip(" \n\t-•#✅✓✔") for part in _BREAK.split(plain(sentence))]
        question = conditional = False
        for part in filter(None, parts):
            text = " ".join(part[:_LONGEST_CLAUSE].split()).removeprefix("and ").removeprefix("so ")
            question |= "?" in part or ("?" in sentence[-4:] and bool(_QUESTION.match(text)))
            conditional |= bool(_CONDITION.search(text))
            found.append(Clause(text, sentence, question, conditional))
    return found
