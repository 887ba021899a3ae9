"""A lint report as JSON and as SARIF 2.1.0. Neither holds any source but function names."""

from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

import attrs

from .run import Finding, Gap, Report

FORMAT_VERSION = 1


def describe(item: Finding | Gap) -> str:
    """A finding or a gap in one sentence."""
    if isinstance(item, Gap):
        return f"{item.function or 'Some or all of the file'} was not judged: {item.reason}."
    odds = f"probability {item.probability:.2f}, threshold {item.rule.threshold:.2f}"
    return f"{item.function}: {item.rule.message} ({odds})"


def to_json(report: Report) -> dict[str, Any]:
    """Plain, versioned JSON."""
    return {
        "version": FORMAT_VERSION,
        "evaluated": not report.gaps,
        "files": report.files,
        "functions": report.functions,
        "judged": report.judged,
        "findings": [
            finding._asdict() | {"rule": finding.rule.id, "threshold": finding.rule.threshold}
            for finding in report.findings
        ],
        "unjudged": [gap._asdict() for gap in report.gaps],
        "judge": report.judge,
        "usage": attrs.asdict(report.usage),
    }


def to_sarif(report: Report) -> dict[str, Any]:
    """Findings are results. What was not judged makes the invocation unsuccessful."""
    rules = [{"id": rule.id, "shortDescription": {"text": rule.message}} for rule in report.rules]
    results = [
        _located(finding)
        | {"ruleId": finding.rule.id, "properties": {"probability": finding.probability}}
        for finding in report.findings
    ]
    driver = {"name": "typesafe-review", "version": version("typesafe-review"), "rules": rules}
    invocation = {
        "executionSuccessful": not report.gaps,
        "toolExecutionNotifications": list(map(_located, report.gaps)),
    }
    return {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": {"driver": driver}, "invocations": [invocation], "results": results}],
    }


def _located(item: Finding | Gap) -> dict[str, Any]:
    path = Path(item.path)
    if path.is_relative_to(Path.cwd()):  # code scanning matches paths within the checkout
        path = path.relative_to(Path.cwd())
    uri = path.as_uri() if path.is_absolute() else quote(path.as_posix(), errors="surrogateescape")
    place = {"artifactLocation": {"uri": uri}, "region": {"startLine": item.line}}
    return {
        "level": "warning",
        "message": {"text": describe(item)},
        "locations": [{"physicalLocation": place}],
    }
