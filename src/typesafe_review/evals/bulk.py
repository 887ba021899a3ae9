"""Reviews stored rows in bulk: results come in input order, and memory stays flat."""

import os
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import starmap
from typing import Any, Generic, TypeAlias, TypeVar

from ..config import Config
from ..core.check import Check
from ..core.verdict import Verdict
from ..judges.base import Judge
from .records import Record, read_records
from .rows import Files, Kind, Row, rows_of

CONCURRENCY = 16
TIMEOUT_SECONDS = 20.0
_SECONDS_BEFORE_POOL = 0.5  # about what starting one costs
_BATCH_ROWS = 200
_BATCH_CHARACTERS = 500_000
# Finished rows may queue this far, for each request at once, behind one that is slow.
_ROWS_AHEAD = 8

T = TypeVar("T")
Digest: TypeAlias = Callable[[Row, Verdict | None], T]


def checks_for(kind: Kind, config: Config) -> Sequence[Check[Any]]:
    """The checks that a kind of row gets, as configured."""
    if kind == "reply":
        return config.checks()
    if kind == "action":
        from ..coding.selection import select_checks
        from ..coding.settings import settings_of

        hazards, critics = select_checks(settings_of(config))
        return (*hazards, *critics)
    from ..coding.adversary.ambiguity import AMBIGUOUS

    return (AMBIGUOUS,)


def timeout_for(config: Config, given: float | None) -> float:
    """Seconds for each answer. The configured ones are for a user who waits, and may be too few."""
    return given or max(TIMEOUT_SECONDS, config.settings.timeout)


class BulkRun(Generic[T]):
    """Reviews each row with the checks for its kind. Mistakes in set-up raise ValueError here.

    digest: makes each result from a row and its verdict, which is None if the row has an error.
        With `workers` it runs in their processes, and so must pickle.
    labelled_only: a row with no labels is not reviewed either, and so costs nothing.
    concurrency: requests to the judge at once.
    workers: processes for a long run with no judge.
    """

    def __init__(
        self,
        config: Config,
        digest: Digest[T],
        *,
        judge: Judge | None = None,
        all_turns: bool = False,
        labelled_only: bool = False,
        timeout: float | None = None,
        concurrency: int = CONCURRENCY,
        workers: int = 1,
    ) -> None:
        timeout = timeout_for(config, timeout)
        self._reviewer = config.reviewer(checks=(), judge=judge, timeout=timeout, bulk=True)
        self.judge = self._reviewer.judge
        self._config = config
        self._checks: dict[Kind, Sequence[Check[Any]]] = {"reply": checks_for("reply", config)}
        if config.settings.coding:  # a mistake in it must not wait for the first action
            self.checks("action")
        self._digest = digest
        self._all_turns = all_turns
        self._labelled_only = labelled_only
        self._concurrency = concurrency
        self._workers = workers

    def checks(self, kind: Kind) -> Sequence[Check[Any]]:
        """The checks that this run gives a kind of row."""
        if kind not in self._checks:
            self._checks[kind] = checks_for(kind, self._config)
        return self._checks[kind]

    @property
    def checks_used(self) -> list[Check[Any]]:
        """The checks for replies, and for each other kind of row that this process has met."""
        return [check for checks in self._checks.values() for check in checks]

    def results(self, files: Files) -> Generator[T, None, None]:
        """Stream the results. Close the generator to stop early."""
        records = (record for file in files for record in read_records(os.fspath(file)))
        return self._with_code(records) if self.judge is None else self._with_judge(records)

    def _rows(self, records: Iterable[Record]) -> Iterator[Row]:
        return (row for record in records for row in rows_of(record, self._all_turns))

    def _skips(self, row: Row) -> bool:
        return bool(row.error) or (self._labelled_only and not row.labels)

    def _with_judge(self, records: Iterator[Record]) -> Generator[T, None, None]:
        import asyncio

        from .outage import Outage
        from .workers import background_loop, in_order

        slots = asyncio.Semaphore(self._concurrency)
        outage = Outage()
        refusing = self._config.reviewer(checks=(), judge=outage, bulk=True)

        async def review(row: Row) -> tuple[Row, Verdict | None]:
            if self._skips(row):
                return row, None
            async with slots:
                reviewer = refusing if outage.is_on(time.monotonic()) else self._reviewer
                verdict = await reviewer.assess(row.subject, self.checks(row.kind))
                if reviewer is not refusing:
                    outage.note(verdict, time.monotonic())
            return row, verdict

        # The loop has its own thread, so that neither a slow pipe nor a digest uses up a deadline.
        with background_loop(self._reviewer) as submit:
            ahead = self._concurrency * _ROWS_AHEAD
            done = in_order(lambda row: submit(review(row)), self._rows(records), ahead)
            with closing(done):
                yield from starmap(self._digest, done)

    def _with_code(self, records: Iterator[Record]) -> Generator[T, None, None]:
        pool_at = time.process_time() + _SECONDS_BEFORE_POOL
        for record in records:
            yield from self._review_here([record])
            if self._workers > 1 and time.process_time() > pool_at:
                break
        else:
            return
        from .workers import in_order, process_pool

        rows = {"all_turns": self._all_turns, "labelled_only": self._labelled_only}
        review = partial(_review_batch, self._config, self._digest, rows)
        with process_pool(self._workers) as submit:
            done = in_order(partial(submit, review), _batches(records), self._workers * 3)
            with closing(done):
                for results in done:
                    yield from results

    def _review_here(self, records: Iterable[Record]) -> Iterator[T]:
        assess = self._reviewer.assess_sync
        for row in self._rows(records):
            verdict = None if self._skips(row) else assess(row.subject, self.checks(row.kind))
            yield self._digest(row, verdict)


def _review_batch(
    config: Config, digest: Digest[T], options: dict[str, Any], batch: list[Record]
) -> list[T]:
    return list(BulkRun(config, digest, **options)._review_here(batch))


def _batches(records: Iterable[Record]) -> Iterator[list[Record]]:
    batch, size = [], 0
    for record in records:
        batch.append(record)
        size += len(record.text)
        if len(batch) == _BATCH_ROWS or size > _BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
