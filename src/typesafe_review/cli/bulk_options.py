"""The options that `check` and `calibrate` share."""

import argparse
import os
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING

from ..evals.bulk import CONCURRENCY, TIMEOUT_SECONDS
from .common import add_timeout, positive

if TYPE_CHECKING:
    from ..evals.report.page import Page


def add_bulk_options(parser: argparse.ArgumentParser) -> None:
    """Add the report, and how the rows are worked through."""
    add = parser.add_argument
    add("--html", metavar="FILE", help="also write a report, as one self-contained page")
    add("--require-judge", action="store_true", help="exit 3 if there is no judge")
    add(
        "--concurrency",
        type=positive(int),
        default=CONCURRENCY,
        metavar="N",
        help="requests to the judge at once (default: %(default)s)",
    )
    add(
        "--workers",
        type=positive(int),
        default=_cores(),
        metavar="N",
        help="processes for a long run with no judge (default: one for each core)",
    )
    add_timeout(parser, TIMEOUT_SECONDS)


def open_page(arguments: argparse.Namespace) -> AbstractContextManager["Page | None"]:
    """The page that `--html` asks for, if any."""
    if arguments.html is None:
        return nullcontext()
    from ..evals.report.page import Page

    return Page(arguments.html)


def _cores() -> int:
    usable = getattr(os, "sched_getaffinity", None)
    return len(usable(0)) if usable else os.cpu_count() or 1
