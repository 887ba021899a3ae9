"""When a bulk run stops waiting for a judge that answers nothing."""

import math
from collections.abc import Mapping
from typing import Any

from ..core.questions import Question
from ..core.reasons import Reason
from ..core.verdict import Verdict
from ..judges.base import JudgeError

FAILURES = 10
PATIENCE_SECONDS = 15.0
REST_SECONDS = 60.0
# The firewall and the size limit are about one row, and say nothing of the next.
_JUDGES_FAULTS = frozenset(
    {
        Reason.TIMEOUT,
        Reason.NETWORK,
        Reason.AUTH,
        Reason.RATE_LIMIT,
        Reason.OVERLOADED,
        Reason.SERVER_ERROR,
        Reason.BAD_REQUEST,
        Reason.MALFORMED_RESPONSE,
        Reason.INVALID_ANSWER,
        Reason.JUDGE_ERROR,
    }
)


class Outage:
    """Follows the verdicts. While it `is_on`, it stands in for the judge and refuses at once.

    It is slower to start than a live review's circuit, since every row that it refuses is lost to
    the run. Times are from `time.monotonic`.
    """

    def __init__(self) -> None:
        self._failures = 0
        self._answered_at = self._since = self._until = -math.inf
        self._reason = Reason.CIRCUIT_OPEN

    def is_on(self, now: float) -> bool:
        """Whether to spare the next row its request."""
        return now < self._until

    def note(self, verdict: Verdict, now: float) -> None:
        """Take in a verdict for which the judge itself was asked."""
        if verdict.answers:
            self._failures, self._answered_at, self._until = 0, now, -math.inf
            return
        faults = _JUDGES_FAULTS.intersection(verdict.unjudged.values())
        # If other rows were answered while this one waited, that was no outage.
        if not faults or (started := now - verdict.duration) < self._answered_at:
            return
        self._since = self._since if self._failures else started
        self._failures += 1
        refused = Reason.AUTH in faults  # which no patience will mend
        if self._failures >= FAILURES and (refused or now - self._since >= PATIENCE_SECONDS):
            self._until = now + REST_SECONDS
            self._reason = Reason.AUTH if refused else Reason.CIRCUIT_OPEN

    async def ask(self, state: Any, questions: Mapping[str, Question]) -> object:
        """Refuse, with a reason that is not worth a retry."""
        raise JudgeError(self._reason)
