"""What a reviewer learns about its judge from one request to the next.

Times are from `time.monotonic`. Threads share these objects without a lock: a lost update costs
one request more or less, whereas a lock could be held across a fork.
"""

import math
from collections import deque

FAILURES_TO_OPEN = 3
COOLDOWN_SECONDS = 8.0
HEDGES_PER_REQUEST = 0.09
PATIENCE_SECONDS = 30.0
LONGEST_PAUSE_SECONDS = 120.0


class Circuit:
    """Opens after three failures with no success among them, until a success or the cooldown.

    A process that lives for one event can store `failures` and `failed_at`, and pass them back.
    """

    def __init__(self, failures: int = 0, failed_at: float = 0.0) -> None:
        self.failures = failures
        self.failed_at = failed_at
        self._worked_at = -math.inf

    def is_open(self, now: float) -> bool:
        """Whether to spare the caller a request."""
        return self.failures >= FAILURES_TO_OPEN and 0 <= now - self.failed_at < COOLDOWN_SECONDS

    def worked(self, now: float) -> None:
        """The judge answered."""
        self.failures, self._worked_at = 0, now

    def failed(self, started: float, now: float) -> None:
        """A request failed. If others were answered meanwhile, that was no outage."""
        if started >= self._worked_at:
            self.failures, self.failed_at = self.failures + 1, now


class Hedging:
    """When a second request is worth sending, and whether the budget allows one."""

    def __init__(self) -> None:
        self._latencies: deque[float] = deque(maxlen=31)
        self._budget = 5.0

    def answered(self, seconds: float) -> None:
        """An answer took this long."""
        self._latencies.append(seconds)

    def delay(self, timeout: float) -> float:
        """Earn a share of a hedge, and say how long to wait before spending one."""
        self._budget = min(10.0, self._budget + HEDGES_PER_REQUEST)
        recent = sorted(self._latencies.copy())
        usual = recent[len(recent) // 2] if recent else 0.3
        delay = max(2 * usual, usual + 0.1)
        # A second request must have time to come back.
        return delay if delay + usual < timeout else math.inf

    def spend(self) -> bool:
        """Take one hedge from the budget, if there is one."""
        if self._budget < 1:
            return False
        self._budget -= 1
        return True


class Pause:
    """A bulk run's answer to the rate limit: all requests wait, for as long as some get through."""

    def __init__(self) -> None:
        self.until = 0.0
        self._refused_since: float | None = None

    def worked(self) -> None:
        """A request got through."""
        self._refused_since = None

    def extend(self, now: float, seconds: float) -> bool:
        """Hold every request for `seconds`. False if waiting has stopped being worth it."""
        # Patience runs from the end of the first pause, when refusals outrun the first answers.
        since = self._refused_since = self._refused_since or now + min(
            seconds, LONGEST_PAUSE_SECONDS
        )
        if now - since > PATIENCE_SECONDS or seconds > LONGEST_PAUSE_SECONDS:
            return False
        self.until = max(self.until, now + seconds)
        return True
