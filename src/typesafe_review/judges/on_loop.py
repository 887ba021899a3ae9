"""Drives an `Exchange` with tasks. Blocking callers never import this, or asyncio."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from typing import Any

from ..core.answers import Answers
from .base import JudgeError
from .exchange import Exchange

_GRACE_SECONDS = 0.05


async def drive(exchange: Exchange, ask: Callable[[], Awaitable[object]]) -> Answers:
    """Run attempts until the exchange has answers. Only cancellation gets out."""
    loop = asyncio.get_running_loop()
    tasks = []
    woken = loop.create_future()

    def wake() -> None:
        if not woken.done():
            woken.set_result(None)

    async def attempt(sent: float) -> None:
        try:
            result = await ask()
        except (Exception, asyncio.CancelledError) as error:  # this task ends here anyway
            result = JudgeError.of(error)
        exchange.finished(result, sent, time.monotonic())
        wake()

    try:
        while exchange.answers is None:
            if exchange.should_send(now := time.monotonic()):
                tasks.append(loop.create_task(attempt(now)))
            if exchange.answers is None:
                timer = loop.call_later(exchange.wake_at - now, wake)
                try:
                    await woken
                finally:
                    timer.cancel()
                woken = loop.create_future()
        return exchange.answers
    finally:
        await cancel(tasks)


async def drive_here(exchange: Exchange, ask: Callable[[], Awaitable[object]]) -> Answers:
    """`drive` without the cost of a task: for no hedge, and a judge that stops when cancelled."""
    while exchange.answers is None:
        if exchange.should_send(now := time.monotonic()):
            try:
                async with asyncio.timeout(exchange.deadline - now):
                    result = await ask()
            except (Exception, asyncio.CancelledError) as error:
                # A session that closes cancels its name lookups, which is no word to the caller.
                if isinstance(error, asyncio.CancelledError) and _is_cancelling():
                    raise
                result = JudgeError.of(error)
            exchange.finished(result, now, time.monotonic())
        elif exchange.answers is None:
            await asyncio.sleep(exchange.wake_at - now)
    return exchange.answers


def _is_cancelling() -> bool:
    task = asyncio.current_task()
    return task is None or task.cancelling() > 0


async def cancel(tasks: Iterable[asyncio.Task[Any]]) -> None:
    """Cancel tasks and see them out, without being held by one that refuses."""
    if running := [task for task in tasks if task.cancel()]:
        await asyncio.wait(running, timeout=_GRACE_SECONDS)


async def within(seconds: float | None, work: Coroutine[Any, Any, object]) -> bool:
    """Whether `work` finished in time and without an error."""
    task = asyncio.create_task(work)
    try:
        await asyncio.wait([task], timeout=seconds)
        return task.done() and not task.cancelled() and task.exception() is None
    finally:
        await cancel([task])


def spawn(work: Coroutine[Any, Any, object], tasks: set[asyncio.Task[Any]]) -> asyncio.Task[Any]:
    """Start a background task, which stays in `tasks` while it runs."""
    task = asyncio.create_task(work)
    tasks.add(task)
    task.add_done_callback(tasks.discard)
    return task


async def drain(tasks: set[asyncio.Task[Any]], seconds: float) -> None:
    """Give those of `tasks` that run on this loop some time to finish, then cancel them."""
    loop, current = asyncio.get_running_loop(), asyncio.current_task()
    if ours := [task for task in tasks.copy() if task.get_loop() is loop and task is not current]:
        await asyncio.wait(ours, timeout=seconds)
        await cancel(ours)
