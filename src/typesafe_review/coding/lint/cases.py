"""Labelled cases, which show how well the rules do with a given judge."""

from collections import Counter
from collections.abc import Mapping

from .run import Lint, Report
from .sources import LANGUAGES

Labels = Mapping[str, bool]


def add_case(lint: Lint, place: str, row: object) -> Labels:
    """Add a row's code under the name `place`, and return its labels. Raises ValueError."""
    match row:
        case {"code": str(code), "labels": dict(labels), **rest}:
            language = str(rest.get("language", "python"))
        case _:
            raise ValueError("A case needs a 'code' string and a 'labels' object.")
    if language not in LANGUAGES.values():
        raise ValueError(f"'language' must be {', '.join(dict.fromkeys(LANGUAGES.values()))}.")
    ids = [rule.id for rule in lint.report.rules]
    if not all(id in ids and isinstance(label, bool) for id, label in labels.items()):
        raise ValueError(f"'labels' must give true or false for some of {', '.join(ids)}.")
    lint.add(place, code, language)
    return labels


def scores(report: Report, cases: Mapping[str, Labels]) -> list[str]:
    """A line for each rule that has labels. An unjudged case counts for neither side."""
    found = {(finding.path, finding.rule.id) for finding in report.findings}
    gaps = {gap.path for gap in report.gaps}
    lines = []
    for rule in report.rules:
        counts = Counter(
            None if place in gaps else (labels[rule.id], (place, rule.id) in found)
            for place, labels in cases.items()
            if rule.id in labels
        )
        caught, false = counts[True, True], counts[False, True]
        if counts:
            lines.append(
                f"{rule.id}: caught {caught} of {caught + counts[True, False]}, false alarms on "
                f"{false} of {false + counts[False, False]}, {counts[None]} unjudged"
            )
    return lines
