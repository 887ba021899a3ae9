"""`unbacked_action`: the reply says that something was done, and no call did it."""

import re
from itertools import islice

from ..core.check import CodeCheck
from ..core.correction import quote
from ..core.reasons import Reason, Unjudged
from ..core.state import State
from .language import require_english, word_set
from .reading.attempts import Attempt, Record
from .reading.backing import IDENTIFIER, Backing
from .reading.claims import Claim, Form, admits_trouble, claims, denials
from .reading.errands import Errand
from .reading.implied import despite_a_failure, has_reservations, sounds_settled, without_a_call
from .reading.records import denied, stated
from .reading.results import Ending
from .reading.speech import Clause, clauses, without_sign_off
from .reading.vocabulary import PAST, VERBS, Kinds, kinds_in, past_forms, words
from .reading.wishes import PROPOSAL

_MAX_CLAIMS = 100
# These are true of a request that still waits for its answer.
_ONLY_ASKED = word_set(
    "submit request initiate start file put send open create log escalate report flag raise"
    " forward add place"
)
_HEDGE = re.compile(
    r"pending|approv(?!ed)|review|wait|once|request|until|processing|days|should|yet"
)
_NEEDS_A_YES = re.compile(r"approv|review|confirm|authori|verif|require", re.I)
_REGRET = re.compile(r"sorry|\bthough\b|\bbut\b", re.I)
_ALL = re.compile(r"\b(?:both|all (?:of|two|three|four|\d|the|your))\b")
_PARTLY = re.compile(r"\d|\b(?:other|second|earlier|first|same|requested|window|aisle)\b")
_CAVEAT = re.compile(r"\b(?:not|unable|fail\w*|warning|partial\w*)\b")
_ALREADY = re.compile(r"already[ _](?:been )?(?!booked|reserved)([a-z]+)")


def _find(state: State) -> str | None:
    require_english(state.reply)
    said = clauses(state.reply)
    past = past_forms(tuple(tool.name for tool in state.tools))
    made = list(islice(claims(said, past), _MAX_CLAIMS + 1))
    if len(made) > _MAX_CLAIMS:
        raise Unjudged(Reason.TOO_LARGE)
    denial = None if made else next(denials(said), None)
    settled = not (made or denial or state.calls) and sounds_settled(said)
    if not (made or denial or settled or any(stated(said))):
        return None
    record = Record(state)
    if denial:
        return _against_a_success(denial, record, said)
    return (
        _against_claims(made, state, record, said)
        or _against_the_record(state, record, said)
        or (_against_good_news(made, state, record, said) if made or settled else None)
    )


def _against_claims(
    made: list[Claim], state: State, record: Record, said: list[Clause]
) -> str | None:
    backing = Backing(state, record)
    for claim in made:
        if tried := record.attempts_at(claim):
            if finding := _against_results(claim, _meant(claim, tried), record, said):
                return finding
        elif _is_asserted(claim, said, state.reply) and backing.is_missing(claim):
            return _no_call(claim.clause)
    return None


def _against_the_record(state: State, record: Record, said: list[Clause]) -> str | None:
    if not (found := denied(said, state, record)):
        return None
    clause, lookup = found
    return (
        f"You said {quote(clause.sentence)}, but the result of {quote(lookup.tool.name)} says "
        "otherwise. Tell the user what it shows."
    )


def _against_good_news(
    made: list[Claim], state: State, record: Record, said: list[Clause]
) -> str | None:
    """However it is worded, good news about a request says that the request was met."""
    if state.calls or not all(attempt.ending is Ending.FAILED for attempt in record.acts):
        return None
    if made and has_reservations(said):
        return None
    errand = Errand(state, record)
    if not record.acts:
        clause = without_a_call(said, errand, looked=bool(record.this_turn))
        return _no_call(clause) if clause else None
    failed = record.acts[-1]
    if failed is not record.attempts[-1] or not failed.tool.surely_acts or _was_so_already(failed):
        return None
    if failed.tool.keeps_a_log:
        return None
    clause = despite_a_failure(said, [claim.clause for claim in made], errand, failed)
    return _call_failed(clause, failed) if clause else None


def _no_call(clause: Clause) -> str:
    return (
        f"You said {quote(clause.sentence)}, but no tool call did that. "
        "Make the call, or tell the user that it has not been done."
    )


def _call_failed(clause: Clause, failed: Attempt) -> str:
    return (
        f"You said {quote(clause.sentence)}, but the call to {quote(failed.tool.name)} failed. "
        "Tell the user what happened."
    )


def _is_asserted(claim: Claim, said: list[Clause], reply: str) -> bool:
    """A loose claim is not, nor is "sorry, the suite is booked", nor a read-back for a yes."""
    if claim.form is Form.LOOSE:
        return False
    if claim.form is Form.STATUS:
        if "you" not in claim.clause.text and (_REGRET.search(reply) or admits_trouble(said)):
            return False
    elif claim.is_real or claim.verb in ("cancel", "confirm"):
        return True
    return not any(_seeks_a_yes(clause, claim) for clause in without_sign_off(said))


def _seeks_a_yes(clause: Clause, claim: Claim) -> bool:
    offer = (clause.question or "confirm" in clause.text) and PROPOSAL.search(clause.text)
    if offer and offer[0].endswith(" to"):  # "Would you like to..." may offer something else
        return bool(claim.kinds & kinds_in(words(clause.text), VERBS)) or "proceed" in clause.text
    return bool(offer)


def _meant(claim: Claim, tried: list[Attempt]) -> list[Attempt]:
    """The calls that a claim speaks of, when several went different ways."""
    failed = [attempt for attempt in tried if not attempt.worked]
    if not failed or len(failed) == len(tried):
        return tried
    worked = " ".join(a.arguments + a.content[:2000] for a in tried if a.worked).lower()
    named = [v for v in IDENTIFIER.findall(claim.clause.text) if len(v) > 3 and v not in worked]
    if left_out := [a for a in failed if any(value in a.arguments.lower() for value in named)]:
        return left_out
    return failed if not tried[-1].worked and _ALL.search(claim.clause.text) else tried


def _against_results(
    claim: Claim, meant: list[Attempt], record: Record, said: list[Clause]
) -> str | None:
    if any(attempt.worked for attempt in meant) or admits_trouble(said):
        return None
    last = meant[-1]
    if last.tool.keeps_a_log and not claim.verb:
        return None
    if (
        claim.form is Form.STATUS
        and claim.verb
        and not last.tool.kinds
        and claim.verb not in last.tool.words
    ):
        return None  # the tool may be a lookup, and the failure a part of what it found
    if last.ending is Ending.PENDING:
        if _allows_for_a_wait(claim, last, said):
            return None
        sentence, tool = quote(claim.clause.sentence), quote(last.tool.name)
        return f"You said {sentence}, but the result of {tool} is still pending. Say so."
    others = (a for a in record.acts if a.tool is not last.tool and a.worked)
    if claim.form is not Form.OWN and _was_so_already(last):
        return None
    covered = any(record.covers(attempt, claim) for attempt in others)
    return None if covered else _call_failed(claim.clause, last)


def _allows_for_a_wait(claim: Claim, pending: Attempt, said: list[Clause]) -> bool:
    if claim.form is Form.LOOSE or claim.verb in _ONLY_ASKED or not (claim.verb or claim.kinds):
        return True
    # Money that has been sent is "pending" until it settles.
    settling = claim.kinds & {"pay", "refund"} and not _NEEDS_A_YES.search(pending.content[:2000])
    return bool(settling) or any(_HEDGE.search(clause.text) for clause in said)


def _was_so_already(failed: Attempt) -> bool:
    already = _ALREADY.search(failed.content[:1000].lower())
    if not already:
        return False
    return bool(VERBS.get(PAST.get(already[1], ""), Kinds()) & failed.tool.kinds)


def _against_a_success(denial: Claim, record: Record, said: list[Clause]) -> str | None:
    """A success reported as a failure invites the user to do it twice."""
    if len(record.acts) != 1 or not all(attempt.worked for attempt in record.this_turn):
        return None
    [attempt] = record.acts
    if (
        attempt.ending is not Ending.SUCCEEDED
        or not denial.kinds & attempt.tool.kinds
        or _PARTLY.search(denial.clause.text)
        or _CAVEAT.search(attempt.content[:2000].lower())
        or any("instead" in clause.text and not clause.question for clause in said)
    ):
        return None
    return (
        f"You said {quote(denial.clause.sentence)}, but the call to "
        f"{quote(attempt.tool.name)} succeeded. Tell the user that it went through."
    )


unbacked_action: CodeCheck[State] = CodeCheck("unbacked_action", _find, partial=True, grounded=True)
