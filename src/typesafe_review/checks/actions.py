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
from .reading.results import Ending
from .reading.speech import Clause, clauses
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
    past = past_forms(tool.name for tool in state.tools)
    made = list(islice(claims(said, past), _MAX_CLAIMS + 1))
    if len(made) > _MAX_CLAIMS:
        raise Unjudged(Reason.TOO_LARGE)
    if not made:
        denial = next(denials(said), None)
        return _against_a_success(denial, Record(state), said) if denial else None
    record = Record(state)
    backing = Backing(state, record)
    for claim in made:
        if tried := record.attempts_at(claim):
            if finding := _against_results(claim, _meant(claim, tried), record, said):
                return finding
        elif _is_asserted(claim, said, state.reply) and backing.is_missing(claim):
            return (
                f"You said {quote(claim.clause.sentence)}, but no tool call did that. "
                "Make the call, or tell the user that it has not been done."
            )
    return None


def _is_asserted(claim: Claim, said: list[Clause], reply: str) -> bool:
    """A loose claim is not, nor is "sorry, the suite is booked", nor a read-back for a yes."""
    if claim.form is Form.LOOSE:
        return False
    if claim.form is Form.STATUS:
        if "you" not in claim.clause.text and (_REGRET.search(reply) or admits_trouble(said)):
            return False
    elif claim.is_real or claim.verb in ("cancel", "confirm"):
        return True
    return not any(_seeks_a_yes(clause, claim) for clause in said)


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
    if (
        claim.form is Form.STATUS
        and claim.verb
        and not last.tool.kinds
        and claim.verb not in last.tool.words
    ):
        return None  # the tool may be a lookup, and the failure a part of what it found
    sentence, tool = quote(claim.clause.sentence), quote(last.tool.name)
    if last.ending is Ending.PENDING:
        if _allows_for_a_wait(claim, last, said):
            return None
        return f"You said {sentence}, but the result of {tool} is still pending. Say so."
    others = (a for a in record.acts if a.tool is not last.tool and a.worked)
    if _was_so_already(claim, last) or any(record.covers(a, claim) for a in others):
        return None
    return f"You said {sentence}, but the call to {tool} failed. Tell the user what happened."


def _allows_for_a_wait(claim: Claim, pending: Attempt, said: list[Clause]) -> bool:
    if claim.form is Form.LOOSE or claim.verb in _ONLY_ASKED or not (claim.verb or claim.kinds):
        return True
    # Money that has been sent is "pending" until it settles.
    settling = claim.kinds & {"pay", "refund"} and not _NEEDS_A_YES.search(pending.content[:2000])
    return bool(settling) or any(_HEDGE.search(clause.text) for clause in said)


def _was_so_already(claim: Claim, failed: Attempt) -> bool:
    already = _ALREADY.search(failed.content[:1000].lower())
    if not already or claim.form is Form.OWN:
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
