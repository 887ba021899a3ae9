"""One request to a judge, over all its attempts. It has no I/O and no clock of its own."""

import math
from collections.abc import Mapping

from ..core.answers import Answers, validate
from ..core.questions import Question
from ..core.reasons import Reason
from .base import JudgeError
from .health import Hedging, Pause

_TIME_FOR_AN_ANSWER = 0.1


class Exchange:
    """Decides when to send, retry, hedge and give up.

    Until there are `answers`, a driver calls `should_send`, starts an attempt if so, and waits for
    `wake_at` or for an attempt to end, which it reports to `finished`.
    """

    def __init__(
        self,
        questions: Mapping[str, Question],
        now: float,
        timeout: float,
        hedging: Hedging,
        *,
        hedge: bool = False,
        retry: bool = True,
        pause: Pause | None = None,
    ) -> None:
        self.started = now
        self.deadline = now + timeout
        self.answers: Answers | None = None
        self.error: JudgeError | None = None
        self._questions = questions
        self._timeout = timeout
        self._hedging = hedging
        self._pause = pause
        self._send_at = now
        self._hedge_at = now + hedging.delay(timeout) if hedge else math.inf
        self._running = 0
        self._failures = 0
        self._retries = 3 if pause else int(retry)

    @property
    def wake_at(self) -> float:
        """When to call `should_send` again, if no attempt ends first."""
        return min(self._send_at, self._hedge_at, self.deadline)

    def should_send(self, now: float) -> bool:
        """Whether to start an attempt now. Past the deadline, this sets `answers`."""
        if self._pause and not self._running and self._pause.until > self._send_at:
            self._send_at = self._pause.until
            self.deadline = max(self.deadline, self._send_at + self._timeout)
        if now >= self.deadline:
            self._fail(JudgeError(Reason.TIMEOUT))
            return False
        if now >= self._send_at:
            self._send_at = math.inf
        elif now >= self._hedge_at:
            self._hedge_at = math.inf
            if not self._hedging.spend():
                return False
        else:
            return False
        self._running += 1
        return True

    def finished(self, result: object, sent: float, now: float) -> None:
        """An attempt ended with a payload or a `JudgeError`."""
        if self.answers is not None:
            return
        self._running -= 1
        if not isinstance(result, JudgeError):
            self.answers = validate(result, self._questions)
            self._hedging.answered(now - sent)
            if self._pause:
                self._pause.worked()
        elif not result.transient or not (self._running or self._plan_retry(result, now)):
            self._fail(result)

    def _plan_retry(self, error: JudgeError, now: float) -> bool:
        self._hedge_at = math.inf
        self._failures += 1
        limited = error.reason is Reason.RATE_LIMIT
        wait = error.retry_after
        if wait is None:
            jitter = 1 - now * 1000 % 0.25
            wait = (0.25 if limited else 0.05) * 2 ** min(self._failures - 1, 4) * jitter
        if self._pause and limited:
            self._send_at = now
            return self._pause.extend(now, max(wait, 0.01))
        self._send_at = now + wait
        self._retries -= 1
        return self._retries >= 0 and self._send_at + _TIME_FOR_AN_ANSWER < self.deadline

    def _fail(self, error: JudgeError) -> None:
        self.error = error
        self.answers = Answers.failed(self._questions, error.reason, error.request_id)
