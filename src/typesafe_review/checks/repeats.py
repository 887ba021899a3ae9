"""`repeated_question`: the reply asks for a detail that the user has already given."""

import re
from itertools import islice

from ..core.check import CodeCheck
from ..core.correction import quote
from ..core.state import State
from .language import require_english
from .reading.attempts import Attempt, Record
from .reading.choices import WHICH, chosen, passed_on
from .reading.details import Detail, detail_asked, may_ask
from .reading.results import Ending
from .reading.speech import Clause, clauses, plain, without_sign_off
from .reading.wishes import exchanges, wish

_LONGEST = 2000
_LAST_CLAUSES = 12
# The agent has a reason to ask again, or is asking about something else.
_HAS_A_REASON = re.compile(
    r"\b(?:again|repeat|confirm(?:ing)?|verif\w+|double.check|spell\w*|clarify|correct\w*"
    r"|re-?enter|mean"
    r"|catch|missed|more time|cut out|broke up|(?:in)?valid|match\w*|typo|incomplete|digits?|wrong"
    r"|(?:not|unable to|trouble) (?:\w+ ){0,3}(?:find\w*|locat\w+|seeing|work|hear|right"
    r"|available|through|open|seem|look)"
    r"|unfortunately|unavailable|no (?:\w+ )?(?:record|account|order|results?|availability)|bounced"
    r"|another|other|different|else|as well|instead|second|next|additional|alternat\w+|backup"
    r"|afraid|sold out|out of|(?:do|does|can) not|security|exact\w*|specific\w*|fully booked"
    r"|closed|only|same|still|each|or)\b"
)
_WANTS_A_CHANGE = re.compile(
    r"\b(?:old|another|other|different|second|also|else|too|as well|no longer|or|maybe"
    r"|wife|husband|partner|son|daughter|mother|father|mom|mum|dad|friend|colleague|sister"
    r"|brother)\b"
)
_CHANGING = re.compile(
    r"\b(?:mov|chang|resched|cancel|switch|updat|push|remov|more\b|add\b|checking out|return"
    r"|until|not\b|no good|wrong)"
)
_WILLING = re.compile(
    r"(?:sure(?: thing)?|of course|certainly|absolutely)$"
    r"|(?:i am |i would be )?(?:happy|glad|delighted) to |i can (?!also)"
)
_EMPTY = re.compile(
    r"^[^\[]{0,40}\[\]|^\W*(?:null|none)?\W*$|not.found|\"(?:found|verified|valid|match)\": ?false"
    r"|no (?:\w+ )?(?:match|found|result)|multiple|ambiguous",
    re.I,
)


def _find(state: State) -> str | None:
    require_english(state.reply)
    if not may_ask(state.reply):
        return None
    said = without_sign_off(clauses(state.reply))
    for clause in said[-_LAST_CLAUSES:]:
        detail = detail_asked(clause)
        value = (_given(state, detail, said) if detail else None) or _named(state, clause, said)
        is_heard = value and detail and not detail.lasts and value.lower() in state.reply.lower()
        if value and not is_heard and not any(_HAS_A_REASON.search(each.text) for each in said):
            return (
                f"You asked {quote(clause.sentence)}, but the user has already said "
                f"{quote(value)}. Use that and go on."
            )
    return None


def _named(state: State, clause: Clause, reply: list[Clause]) -> str | None:
    """The option that the user has just picked, when the clause asks which one they want."""
    question = WHICH.search(clause.text) if clause.question and not clause.conditional else None
    if not question:
        return None
    record = Record(state)
    for before, answer in islice(exchanges(state), 2):
        said = wish(before, answer)
        if said.declines or _WANTS_A_CHANGE.search(plain(answer)):
            return None
        if _starts_afresh(reply) and (name := passed_on(state, record, question)):
            return name
        if record.acts:
            return None
        if (name := chosen(state, record, question, plain(answer))) or not said.agrees:
            return name
    return None


def _given(state: State, detail: Detail, said: list[Clause]) -> str | None:
    """The one value that the user gave for this detail, if nothing has cast doubt on it since."""
    record = Record(state)
    lasts = detail.lasts
    for age, (question, answer) in enumerate(exchanges(state)):
        if age > lasts or _WANTS_A_CHANGE.search(plain(answer)):
            return None
        since = [attempt for attempt in record.attempts if attempt.turn >= record.turn - age]
        values = detail.values_in(answer, question, list(map(_named_in_full, since)))
        is_the_new_one = (
            bool(values) and f" to {values[0]}" in answer and "not" not in plain(answer)
        )
        if detail.can_change and _CHANGING.search(plain(answer)) and not is_the_new_one:
            return None
        if values:
            doubted = any(
                a.ending is Ending.FAILED or _EMPTY.search(a.content[:_LONGEST]) for a in since
            )
            finished = any(a.acts for a in since) and (age > 0 or not _starts_afresh(said))
            return values[0] if len(set(values)) == 1 and not doubted and not finished else None
        if _HAS_A_REASON.search(plain(question)) or "wrong" in answer:
            return None
        lasts += age == 0 and wish(question, answer).agrees  # a yes keeps the request fresh
    return None


def _starts_afresh(said: list[Clause]) -> bool:
    """Whether the reply only offers to help and asks, with no word of what has just been done."""
    return all(clause.question or _WILLING.match(clause.text) for clause in said)


def _named_in_full(attempt: Attempt) -> str:
    """Its arguments, where the "id" of get_order is the "order_id"."""
    thing = "".join(attempt.tool.words[-1:])
    return re.sub(r'"(?=(?:id|number|code|reference|name)":)', f'"{thing}_', attempt.arguments)


repeated_question: CodeCheck[State] = CodeCheck("repeated_question", _find)
