"""Review stored conversations or coding-agent actions."""

import argparse
import sys
import time
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING

from ..config import load_config
from ..evals.bulk import BulkRun
from ..evals.records import STDIN
from .bulk_options import add_bulk_options, open_page
from .common import BAD_INPUT, FOUND, JUDGE_FAILED, new_parser, run
from .findings import Entry, entry_for
from .summary import Summary
from .terminal import Progress, Screen

if TYPE_CHECKING:
    from ..evals.report.page import Page


def main(argv: list[str]) -> int:
    """Run `typesafe-review check`."""
    parser = new_parser("check", __doc__)
    parser.epilog = (
        "Exits 0 if nothing triggered, 1 if something did, 2 on bad usage or input, and 3 if "
        "nothing triggered but the judge failed."
    )
    add = parser.add_argument
    add(
        "files",
        nargs="*",
        metavar="FILE",
        help="JSON Lines, a JSON array or one conversation, gzipped or not; - is standard input",
    )
    add("--all-turns", action="store_true", help="review every assistant turn, not only the last")
    add("--json", action="store_true", help="print a line of JSON for each row, without its text")
    add_bulk_options(parser)
    return run(parser, argv, _check)


def _check(arguments: argparse.Namespace) -> int:
    if not arguments.files and sys.stdin.isatty():
        raise ValueError("Name a file to review, or pipe one in.")
    started = time.monotonic()
    report = sys.stderr if arguments.json else sys.stdout
    screen = Screen.of(report)
    bulk = BulkRun(
        load_config(arguments.config),
        partial(
            entry_for, None if arguments.json else screen, with_card=arguments.html is not None
        ),
        all_turns=arguments.all_turns,
        timeout=arguments.timeout,
        concurrency=arguments.concurrency,
        workers=arguments.workers,
    )
    summary = Summary()
    try:
        with open_page(arguments) as page:
            _stream(bulk, arguments.files or [STDIN], summary, page)
            if page:
                from ..evals.report.page import thresholds_in

                notes = [f"{reason}: {advice}" for reason, advice in summary.advice()]
                page.finish("Review", thresholds_in(bulk.checks_used), notes=notes)
    except KeyboardInterrupt:
        report.write(f"\n{summary.render(screen, time.monotonic() - started)}Stopped early.\n")
        raise
    report.write(summary.render(screen, time.monotonic() - started))
    if summary.bad_rows:
        return BAD_INPUT
    if summary.verdicts["triggered"]:
        return FOUND
    if summary.judge_failures or (arguments.require_judge and bulk.judge is None):
        return JUDGE_FAILED
    return 0


def _stream(bulk: BulkRun[Entry], files: list[str], summary: Summary, page: "Page | None") -> None:
    progress = Progress()
    try:
        if progress.due:
            progress.show(summary.progress())
        with closing(bulk.results(files)) as entries:
            for entry in entries:
                summary.add(entry)
                if page and entry.card:
                    page.add(entry.card)
                if entry.text:
                    progress.write(entry.text, sys.stdout if entry.tally else sys.stderr)
                if progress.due:
                    progress.show(summary.progress())
    finally:
        progress.clear()
