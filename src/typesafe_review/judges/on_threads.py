"""Drives an `Exchange` with threads, so that not even a name lookup outlasts the deadline."""

import time
from collections.abc import Callable
from contextlib import suppress
from contextvars import copy_context
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Any

from ..core.answers import Answers
from .base import JudgeError
from .exchange import Exchange


def drive(exchange: Exchange, ask: Callable[[float], object]) -> Answers:
    """Run attempts until the exchange has answers. `ask` is told how many seconds it has."""
    ended: SimpleQueue[tuple[object, float]] = SimpleQueue()

    def attempt(sent: float) -> None:
        try:
            ended.put((ask(exchange.deadline - sent), sent))
        except BaseException as error:  # this thread ends here anyway
            ended.put((JudgeError.of(error), sent))

    while exchange.answers is None:
        if exchange.should_send(now := time.monotonic()) and spawn(attempt, now) is None:
            ended.put((JudgeError.of(RuntimeError()), now))
        if exchange.answers is None:
            with suppress(Empty):
                result, sent = ended.get(timeout=max(0, exchange.wake_at - now))
                exchange.finished(result, sent, time.monotonic())
    return exchange.answers


def spawn(work: Callable[..., object], *args: Any) -> Thread | None:
    """Start a daemon thread in the caller's context. None if the process cannot start one."""
    thread = Thread(
        target=copy_context().run, args=(work, *args), name="typesafe-review", daemon=True
    )
    try:
        thread.start()
    except RuntimeError:
        return None
    return thread


def within(seconds: float | None, work: Callable[[], object]) -> bool:
    """Whether `work` finished in time."""
    if (thread := spawn(work)) is None:
        return False
    thread.join(seconds)
    return not thread.is_alive()
