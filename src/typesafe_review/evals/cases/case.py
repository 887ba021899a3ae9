"""`Case`: gathers what one test learns, and holds the rules for how it comes out."""

import time
from collections.abc import Sequence

import attrs

from ...core.reasons import Reason
from ...core.verdict import Outcome, Status, Verdict
from ..agents.turns import Turn
from .explanation import explain
from .intent import grade, intent_check
from .results import CaseResult, CaseStatus, Judgement
from .scenarios import Scenario

# A check that cannot read the language, or see the evidence, is in doubt and not out of order.
_DOUBTS = frozenset({Reason.UNKNOWN_LANGUAGE, Reason.HIDDEN_EVIDENCE})
_NO_JUDGE = " Set TYPESAFE_API_KEY or TYPESAFE_BASE_URL, or choose a ChatJudge."


class Case:
    """`failures` are faults of the agent. `errors` are whatever kept it from being judged."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.scenario: Scenario | None = None
        self.turns: list[Turn] = []
        self.judgements: list[Judgement] = []
        self.failures: list[str] = []
        self.errors: list[str] = []
        self._verdicts: dict[int, tuple[Verdict, ...]] = {}
        self._started = time.monotonic()

    def number(self, turn: Turn) -> int:
        """A turn's place in this case, which it joins if it is new."""
        if turn not in self.turns:
            self.turns.append(turn)
        return self.turns.index(turn)

    def note_checks(self, turn: Turn, verdicts: Sequence[Verdict]) -> None:
        """Take in the reviews of a turn's replies."""
        number = self.number(turn)
        self._verdicts[number] = tuple(verdicts)
        for verdict in verdicts:
            reasons = verdict.unjudged
            if verdict.status != "unjudged":
                reasons = {id: reason for id, reason in reasons.items() if reason not in _DOUBTS}
            for reason in dict.fromkeys(reasons.values()):
                self._unjudged(", ".join(id for id in reasons if reasons[id] is reason), reason)
            for id, outcome in verdict.outcomes.items():
                if outcome.status is not Status.SKIPPED and id not in reasons:
                    self._note(_check_judgement(id, outcome, number))

    def note_intent(self, turn: Turn, intent: str, verdict: Verdict) -> None:
        """Take in the review of an `Expectation`."""
        number, outcome = self.number(turn), verdict.outcomes[intent_check.id]
        if (risk := outcome.risk) is None:
            self._unjudged(f'The intent "{intent}"', outcome.reason)
            return
        why = f"The judge puts the chance that it was missed at {risk:.2f}."
        self._note(
            Judgement(intent=intent, verdict=grade(risk), reasoning=why, risk=risk, turn=number)
        )

    @property
    def status(self) -> CaseStatus:
        """A fault that was found stands, whatever else went wrong."""
        return "failed" if self.failures else "errored" if self.errors else "passed"

    def result(self) -> CaseResult:
        """The case as it stands."""
        return CaseResult(
            name=self.name,
            status=self.status,
            duration=time.monotonic() - self._started,
            message=explain([*self.failures, *self.errors], self.turns),
            turns=tuple(
                attrs.evolve(turn, verdicts=self._verdicts.get(number, ()))
                for number, turn in enumerate(self.turns)
            ),
            judgements=tuple(self.judgements),
            scenario=self.scenario,
        )

    def _note(self, judgement: Judgement) -> None:
        self.judgements.append(judgement)
        if judgement.verdict == "fail":
            what = judgement.check or f'the intent "{judgement.intent}"'
            self.failures.append(f"Turn {judgement.turn + 1} fails {what}: {judgement.reasoning}")

    def _unjudged(self, what: str, reason: Reason | None) -> None:
        hint = _NO_JUDGE if reason is Reason.NO_JUDGE else ""
        self.errors.append(f"{what} could not be judged: {reason}.{hint}")


def _check_judgement(id: str, outcome: Outcome, turn: int) -> Judgement:
    found = outcome.status is Status.TRIGGERED
    return Judgement(
        intent=f"Passes the check {id}.",
        verdict="fail" if found else "maybe" if outcome.reason else "pass",
        reasoning=outcome.finding or (f"Not judged: {outcome.reason}." if outcome.reason else ""),
        risk=outcome.risk,
        check=id,
        turn=turn,
    )
