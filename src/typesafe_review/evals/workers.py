"""Where a bulk run's work goes. Each place gives a `submit` function that returns a future."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager, contextmanager
from functools import partial
from typing import Any, TypeAlias

Submit: TypeAlias = Callable[..., Future[Any]]


@contextmanager
def background_loop(resource: AbstractAsyncContextManager[Any]) -> Iterator[Submit]:
    """An event loop in a thread, inside `resource`. Leaving cancels whatever is unfinished."""
    import asyncio

    loop = asyncio.new_event_loop()
    leaving = asyncio.Event()

    async def serve() -> None:
        async with resource:
            await leaving.wait()
            unfinished = asyncio.all_tasks() - {asyncio.current_task()}
            for task in unfinished:
                task.cancel()
            await asyncio.gather(*unfinished, return_exceptions=True)

    def run() -> None:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(serve())

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    try:
        yield partial(asyncio.run_coroutine_threadsafe, loop=loop)
    finally:
        loop.call_soon_threadsafe(leaving.set)
        thread.join()


@contextmanager
def process_pool(workers: int) -> Iterator[Submit]:
    """Processes that leave Ctrl-C to their parent, and do not outlive it."""
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    pool = ProcessPoolExecutor(workers, get_context("spawn"), _start_worker)

    def submit(*call: Any) -> Future[Any]:
        # A worker may start here. It inherits the mask, so Ctrl-C cannot catch it half started.
        with _interrupts_held():
            return pool.submit(*call)

    try:
        yield submit
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def _interrupts_held() -> Iterator[None]:
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _start_worker() -> None:
    from multiprocessing import parent_process

    def follow_parent() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow_parent, daemon=True).start()
