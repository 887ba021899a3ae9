"""The totals that end a run of `check`."""

from collections import Counter, defaultdict

from ..core.answers import Usage
from ..core.reasons import Reason
from .advice import ADVICE
from .findings import Entry, Tally
from .terminal import Screen, counted, one_line

_VERDICTS = {
    "triggered": ("with findings", "bold red"),
    "clean": ("clean", "green"),
    "partial": ("only partly judged", "yellow"),
    "unjudged": ("not judged", "yellow"),
}
_COLUMNS = {"triggered": "bold red", "passed": "green", "unjudged": "yellow", "skipped": ""}
_MAX_KINDS_OF_TALLY = 1000


class Summary:
    """Counts entries, and renders the totals."""

    def __init__(self) -> None:
        self.bad_rows = 0
        self.verdicts: Counter[str] = Counter()
        self.judge_failures = 0
        self._usage = Usage()
        self._judges: set[str] = set()
        self._checks: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._reasons: Counter[str] = Counter()
        self._tallies: Counter[Tally] = Counter()  # most rows come out alike, and are summed once

    def add(self, entry: Entry) -> None:
        """Count one row."""
        if entry.tally is None:
            self.bad_rows += 1
            return
        self.verdicts[entry.tally.status] += 1
        self.judge_failures += entry.tally.judge_failed
        self._tallies[entry.tally] += 1
        if entry.usage is not None:
            self._usage += entry.usage
        if len(self._tallies) > _MAX_KINDS_OF_TALLY:
            self._sum_tallies()

    def progress(self) -> str:
        """The run so far, in a few words."""
        text = (
            f"{counted(self.verdicts.total(), 'row')}, {self.verdicts['triggered']:,} with findings"
        )
        return text + (f", {self.judge_failures:,} not answered" if self.judge_failures else "")

    def render(self, screen: Screen, seconds: float) -> str:
        """The table of checks, what was not judged, and the totals."""
        self._sum_tallies()
        return "\n".join(
            filter(None, [self._table(screen), self._unjudged(screen), self._end(screen, seconds)])
        )

    def advice(self) -> list[tuple[str, str]]:
        """Each reason for which something was not judged, and what to do about it."""
        self._sum_tallies()
        return [
            (reason, f"{counted(rows, 'row')}. {ADVICE[Reason(reason)]}")
            for reason, rows in self._reasons.most_common()
        ]

    def _sum_tallies(self) -> None:
        for tally, rows in self._tallies.items():
            for id, status, _ in tally.outcomes:
                self._checks[one_line(id)][status] += rows
            for reason in sorted({reason for _, _, reason in tally.outcomes if reason}):
                self._reasons[reason] += rows
            if tally.judge:
                self._judges.add(tally.judge)
        self._tallies.clear()

    def _table(self, screen: Screen) -> str:
        if not self._checks:
            return ""
        width = max(len("Check"), *map(len, self._checks)) + 2
        heading = "Check".ljust(width) + "".join(f"{name:>11}" for name in _COLUMNS)
        lines = [screen.paint(heading, "bold")]
        for id, counts in self._checks.items():
            cells = (
                screen.paint(f"{counts[status]:>11,}", style if counts[status] else "dim")
                for status, style in _COLUMNS.items()
            )
            lines.append(f"  {id}".ljust(width) + "".join(cells))
        return "\n".join(lines) + "\n"

    def _unjudged(self, screen: Screen) -> str:
        if not self._reasons:
            return ""
        column = max(map(len, self._reasons)) + 4
        text = screen.paint("Not judged", "bold") + "\n"
        for reason, advice in self.advice():
            text += screen.field(reason, advice, column=column, name_style="yellow")
        return text

    def _end(self, screen: Screen, seconds: float) -> str:
        parts = [
            screen.paint(f"{self.verdicts[status]:,} {words}", style)
            for status, (words, style) in _VERDICTS.items()
            if self.verdicts[status]
        ]
        text = f"Reviewed {counted(self.verdicts.total(), 'row')} in {seconds:.1f} s"
        text += f": {', '.join(parts)}.\n" if parts else ".\n"
        if self.bad_rows:
            unread = f"{counted(self.bad_rows, 'error')} in the input; see standard error."
            text += screen.paint(unread, "bold red") + "\n"
        usage = self._usage
        if usage.cost is not None:
            cost = f"${usage.cost:,.2f}" if usage.cost >= 1 else f"${usage.cost:.6f}"
        else:
            cost = "unknown" if self._judges or usage.input_tokens else "$0"
        judges = f"Judge: {', '.join(sorted(self._judges))}. " if self._judges else ""
        spent = f"{judges}Tokens: {usage.input_tokens:,} in, {usage.output_tokens:,} out."
        return text + screen.paint(f"{spent} Cost: {cost}.", "dim") + "\n"
