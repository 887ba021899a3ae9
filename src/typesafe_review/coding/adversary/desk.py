"""`Desk`: what the reviewer and the gates share while they answer one event."""

import os
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import attrs

from ...core.answers import Answers
from ...core.lazy import lazy
from ...core.questions import Question
from ...core.reasons import Reason
from .. import audit
from ..action import is_within
from ..root import find_root
from ..session import Session
from .controls import in_force
from .journal import NAME
from .policy import Ledger, Suppressed
from .priorities import priorities
from .steps import view_of

# Counts the changes to what is asked and to how the answers are weighed.
POLICY_VERSION = 1
_LEDGER = "ledger"
_JUDGE_FAILED = (
    "The judge failed, so some of the agent's work goes unreviewed. "
    "`typesafe-review agent status` gives the reason."
)

T = TypeVar("T")


class Desk:
    """The session, the settings in force, and the journal as it stood when the event came."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.event = session.event
        self.store = session.store
        self.journal = session.store.read(NAME)
        self.is_shadow = session.settings.mode == "shadow"
        self.settings, self.ambiguity_gate, self.stop_gate, problems = in_force(
            session.settings, session.projects[0], session.store
        )
        session.problems += problems

    @lazy
    def paths(self) -> list[str]:
        """The real paths of the files that the event's call changes."""
        call = self.event.call
        paths = (os.path.expanduser(change.path) for change in call.changes) if call else ()
        return [os.path.realpath(os.path.join(self.event.cwd, path)) for path in paths]

    @lazy
    def root(self) -> str | None:
        """The repository that the agent works in. One outside its projects is never read."""
        roots = [root for p in self.session.projects if (root := find_root(os.path.realpath(p)))]
        for place in (*self.paths, os.path.realpath(self.event.cwd)):
            if is_within(place, roots):
                return find_root(place)
        return roots[0] if roots else None

    @lazy
    def call_view(self) -> dict[str, Any]:
        """The event's call and its result, for the judge."""
        assert self.event.call and self.event.result
        return view_of(self.session, self.event.call, self.event.result)

    @property
    def has_judge(self) -> bool:
        """As with the guard, the judge hears nothing of a project that is not under git."""
        return self.session.judge is not None and self.root is not None

    def briefing(self) -> dict[str, Any]:
        """The task and the priorities."""
        cwd = self.event.cwd
        if self.root and not is_within(os.path.realpath(cwd), [self.root]):
            cwd = self.root
        stated = priorities(self.settings.role, cwd)
        return {"task": self.session.task[:1200]} | (
            {"review_priorities": stated} if stated else {}
        )

    def spend(self, step: Callable[[Ledger], tuple[Ledger, T]]) -> T:
        """Take one step of the policy, under the lock. Raises OSError."""
        with self.store.edit(_LEDGER) as stored:
            now = self.journal.get("prompt", 0), self.journal.get("turn", 0)
            ledger, outcome = step(Ledger(**stored).at(*now))
            stored.update(ledger._asdict())
        return outcome

    def admit(self, *, is_message: bool = False) -> Reason | Suppressed | None:
        """Spend a request from the budgets, or say why none can be made."""
        if refusal := self.session.judge_refusal() or (None if self.root else Reason.NOT_ASKED):
            return refusal
        return self.spend(lambda ledger: ledger.call(self.settings, is_message=is_message))

    def ask(self, state: Mapping[str, Any], questions: Mapping[str, Question]) -> Answers:
        """Ask the judge in the time that is left."""
        if refusal := self.session.judge_refusal():
            return Answers.failed(questions, refusal)
        with self.session.reviewer() as reviewer:
            answers = reviewer.ask_sync(state, questions)
        if not answers and not self.is_shadow:
            self.session.problems.append(_JUDGE_FAILED)
        return answers

    def record(self, by: str, decision: str, answers: Answers | None = None, **more: Any) -> None:
        """Add to the audit log what one review decided. No text of the conversation goes there."""
        fields = {"by": by, "decision": decision, "mode": self.session.settings.mode, **more}
        if answers is not None:
            fields |= {
                "judge": answers.judge,
                "request_id": answers.request_id,
                "usage": attrs.asdict(answers.usage),
                "unjudged": answers.unjudged,
                "answers": {id: attrs.asdict(answer) for id, answer in answers.items()},
            }
        audit.record(self.event, {"policy": POLICY_VERSION, **fields})

    def remember(self, note: str) -> None:
        """Keep a note for `typesafe-review agent last`. Raises OSError."""
        with self.store.edit("last") as last:
            last.update(note=note, shadow=self.is_shadow)


def failure_of(answers: Answers) -> str:
    """The reason for the answers that are missing."""
    return min(answers.unjudged.values(), default=Reason.INVALID_ANSWER)
