"""Work that is abandoned at a deadline, wherever it is stuck."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from threading import Thread
from typing import TypeVar

T = TypeVar("T")

# Work that stops waiting at the deadline gets this long to sum up what it has.
GRACE_SECONDS = 0.25


def finished_by(deadline: float, jobs: Sequence[Callable[[], T]], threads: int = 1) -> list[T]:
    """The results, in order, of the jobs that return before a time of `time.monotonic`.

    A job that raises has no result. The threads are daemons, which a pool's are not, so a stuck
    one does not keep the process alive.
    """
    results: dict[int, T] = {}
    queue = enumerate(jobs)

    def work() -> None:
        for index, job in queue:
            with suppress(Exception):
                results[index] = job()
            if time.monotonic() > deadline:
                return

    workers = [Thread(target=work, name="typesafe-review", daemon=True) for _ in jobs[:threads]]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join(max(0, deadline - time.monotonic()))
    return [result for _, result in sorted(results.copy().items())]
