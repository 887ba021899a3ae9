"""The guard's two reviews, and what each mode makes of their findings."""

from collections.abc import Callable, Sequence
from functools import partial

import attrs

from ..core.check import Check, JudgedCheck
from ..core.reasons import Reason, Unjudged
from ..core.redaction import mask
from ..core.verdict import Verdict
from . import audit, snapshots
from .action import Action
from .checks import TWINS
from .checks.commands import named
from .context import action_for, in_repository, with_file
from .deadline import GRACE_SECONDS, finished_by
from .events import Call, Change, Decision, Note, Response, digest
from .selection import select_checks
from .session import Session

# Counts the changes to what is asked and to how the answers are weighed.
POLICY_VERSION = 1
_FILES_AT_ONCE = 8
_MAX_FINDINGS = 12


def before_call(session: Session) -> Response:
    """Look for hazards, and keep what the critics will need."""
    hazards, critics = select_checks(session.settings)
    if not (hazards or (critics and session.judge)):
        return Response()

    def review(call: Call, change: Change | None) -> list[str]:
        action = with_file(action_for(session, call, change))
        if critics and change and not change.removes and _may_be_judged(session, action):
            snapshots.keep(session.store, call, action)
        refusal = None if in_repository(action) else Reason.NOT_ASKED
        return _findings(session, hazards, action, refusal) if hazards else []

    findings, mode = _for_each_part(session, review), session.settings.mode
    if not findings or mode == "shadow":
        return Response()
    warning = Note(
        _note("An automatic review saw a risk in this call, and let it go on.", findings)
    )
    if mode == "advisory":
        return Response(notes=(warning,))
    if session.event.can_ask:
        return Response(Decision.ASK, f"typesafe-review saw a risk here.\n{_list(findings)}")
    return Response(Decision.DENY, f"typesafe-review refused this call.\n{_list(findings)}")


def after_call(session: Session) -> Response:
    """Criticise the changes of a call that succeeded."""
    event, critics = session.event, select_checks(session.settings).critics
    if not (critics and session.judge):
        return Response()

    def review(call: Call, change: Change | None) -> list[str]:
        action, refusal = action_for(session, call, change), None
        if (
            event.interrupted
            or (event.result and event.result.failed)
            or (change and change.removes)
        ):
            snapshots.drop(session.store, call, action)
            return []
        try:
            action = snapshots.restore(session.store, call, action)
        except Unjudged as error:
            refusal = error.reason if in_repository(action) else Reason.NOT_ASKED
        return _findings(session, critics, action, refusal)

    findings = _for_each_part(session, review)
    if not findings or session.settings.mode == "shadow":
        return Response()
    return Response(notes=(Note(_note("An automatic review read this change.", findings)),))


def _may_be_judged(session: Session, action: Action) -> bool:
    return session.judge is not None and in_repository(action)


def _for_each_part(
    session: Session, review: Callable[[Call, Change | None], list[str]]
) -> list[str]:
    """The findings on a command, or on all of a patch's files under the one deadline."""
    if (call := session.event.call) is None:
        return []
    jobs = [partial(review, call, change) for change in call.changes or [None]]
    done = finished_by(session.deadline + GRACE_SECONDS, jobs, _FILES_AT_ONCE)
    if missing := len(jobs) - len(done):
        reason = Reason.TIMEOUT if session.seconds_left <= 0 else Reason.UNREADABLE
        audit.record(session.event, {"status": "unjudged", "reason": reason, "parts": missing})
    return list(dict.fromkeys(finding for findings in done for finding in findings))


def _findings(
    session: Session, checks: Sequence[Check[Action]], action: Action, refusal: Reason | None
) -> list[str]:
    """Review and record. Of two twins that trigger, the code check speaks: it is the exact one."""
    verdict = session.review(checks, action, refusal)
    _record(session, checks, verdict)
    findings = verdict.findings
    echoes = {TWINS.get(id) for id in findings}
    is_patch = session.event.call and len(session.event.call.changes) > 1
    place = f"In {named(action, action.path)}: " if is_patch else ""
    return [f"{place}{text} ({id})" for id, text in findings.items() if id not in echoes]


def _record(session: Session, checks: Sequence[Check[Action]], verdict: Verdict) -> None:
    summary = verdict.to_dict()
    kept = ("status", "outcomes", "judge", "request_id", "duration", "usage")
    audit.record(
        session.event,
        {
            "policy": POLICY_VERSION,
            "mode": session.settings.mode,
            **{key: summary[key] for key in kept},
            "thresholds": {c.id: c.threshold for c in checks if isinstance(c, JudgedCheck)},
            "answers": {id: attrs.asdict(answer) for id, answer in verdict.answers.items()},
            "state_hash": digest(repr(verdict.state.brief(0, mask))) if verdict.answers else None,
        },
    )


def _list(findings: list[str]) -> str:
    lines = [f"- {finding.replace('<', '&lt;')}" for finding in findings[:_MAX_FINDINGS]]
    more = len(findings) - len(lines)
    return "\n".join([*lines, f"- And {more} more."] if more else lines)


def _note(opening: str, findings: list[str]) -> str:
    return f"<review-note>\n{opening} It can be wrong.\n{_list(findings)}\n</review-note>"
