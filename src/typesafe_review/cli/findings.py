"""What `check` prints for one row. This runs in the workers, which send back only an `Entry`."""

import json
from typing import TYPE_CHECKING, NamedTuple

from ..core.answers import Usage
from ..core.reasons import Reason
from ..core.transcript import Message
from ..core.verdict import Verdict
from ..evals.masking import mask_with_findings, texts_in
from ..evals.rows import Row
from .terminal import Screen, one_line

if TYPE_CHECKING:
    from ..evals.report.cards import Card

_COLUMN = 10
_LIMITS = {"user": 300, "task": 300}
_LIMIT = 1200
_LEFT_TO_THE_SUMMARY = (Reason.NO_JUDGE, Reason.CIRCUIT_OPEN)  # the same for row after row


class Tally(NamedTuple):
    """A verdict as the summary counts it. `outcomes` holds each check's id, status and reason."""

    status: str
    outcomes: tuple[tuple[str, str, str | None], ...]
    judge: str | None
    judge_failed: bool


class Entry(NamedTuple):
    """`text` is the row's output or, if there is no `tally`, its error."""

    text: str
    tally: Tally | None = None
    usage: Usage | None = None
    card: "Card | None" = None


def entry_for(
    screen: Screen | None, row: Row, verdict: Verdict | None, with_card: bool = False
) -> Entry:
    """A row's entry: for a screen, or else as a line of JSON."""
    card = None
    if with_card:
        from ..evals.report.cards import row_card

        card = row_card(row, verdict)
    if verdict is None:
        return Entry(one_line(f"{row.place}: {row.error}") + "\n", card=card)
    outcomes = tuple(
        (id, outcome.status.value, outcome.reason and outcome.reason.value)
        for id, outcome in verdict.outcomes.items()
    )
    return Entry(
        _as_json(row, verdict) if screen is None else _as_text(screen, row, verdict),
        Tally(verdict.status, outcomes, verdict.judge, verdict.judge_failed),
        verdict.usage if verdict.judge or verdict.answers else None,
        card,
    )


def _as_json(row: Row, verdict: Verdict) -> str:
    turn = {"turn": row.turn} if row.turn else {}
    line = {"id": row.id, **turn, **verdict.to_dict(), "file": row.file, "line": row.line}
    return json.dumps(line) + "\n"


def _as_text(screen: Screen, row: Row, verdict: Verdict) -> str:
    unjudged: dict[Reason, list[str]] = {}
    for id, reason in verdict.unjudged.items():
        if reason not in _LEFT_TO_THE_SUMMARY:
            unjudged.setdefault(reason, []).append(id)
    if not (verdict.triggered or unjudged):
        return ""
    name = one_line(str(row.id), 100) + (f", turn {row.turn}" if row.turn else "")
    text = f"{screen.paint(name, 'bold')}  {screen.paint(one_line(row.place), 'dim')}\n"
    if verdict.triggered:
        text += _findings(screen, row, verdict)
    for reason, ids in unjudged.items():
        what = one_line(f"not judged ({reason}): {', '.join(ids)}")
        text += screen.field("?", what, column=0, name_style="yellow", style="yellow")
    return text + "\n"


def _findings(screen: Screen, row: Row, verdict: Verdict) -> str:
    conversation = [_excerpts(row), texts_in([row.subject] if row.kind == "reply" else [])]
    (shown, _), findings = mask_with_findings(conversation, verdict.findings.values())
    text = ""
    for name, excerpt in shown:
        line = one_line(excerpt, _LIMITS.get(name, _LIMIT))
        text += screen.field(name, line, column=_COLUMN, style="dim" if name in _LIMITS else "")
    for id, finding in zip(verdict.findings, findings, strict=True):
        risk = verdict.outcomes[id].risk
        title = f"✗ {one_line(id)}" + ("" if risk is None else f" (risk {risk:.2f})")
        text += f"  {screen.paint(title, 'bold red')}\n"
        text += screen.field("", one_line(finding, _LIMIT), column=0)
    return text


def _excerpts(row: Row) -> list[tuple[str, str]]:
    """What was reviewed, and the request that led to it."""
    subject = row.subject
    if row.kind == "reply":
        asked = [m.text for m in subject.transcript if isinstance(m, Message) and m.role == "user"]
        excerpts = [("user", text) for text in asked[-1:]] + [("reply", subject.reply)]
        excerpts += [("call", f"{call.name} {call.arguments}") for call in subject.calls]
    elif row.kind == "action":
        excerpts = [("task", subject.task), (subject.tool, subject.command or subject.path)]
        excerpts += [("text", new) for new in (subject.content, *(e.new for e in subject.edits))]
    else:
        excerpts = [("task", row.data["task"])]
    return [(name, text) for name, text in excerpts if text]
