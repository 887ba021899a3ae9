"""The pytest plugin's entry. Every test run loads this module, so it imports nothing until used."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from collections.abc import Generator, Iterator
    from typing import Any

    from ..core.check import Check
    from ..judges.base import Judge
    from .plugin.fixture import Review

MARKER = "review_scenarios"
CASE = "typesafe_review_case"  # an attribute of a report, which xdist carries over for us
CARD = "typesafe_review_card"  # another, with the case as `--review-html` shows it


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("typesafe-review")
    for mode, does in (
        ("record", "call the models and the judge, and save their answers beside the tests"),
        ("replay", "answer from the recordings, and call nothing"),
    ):
        group.addoption(
            f"--review-{mode}", action="store_const", const=mode, dest="review_mode", help=does
        )
    group.addoption(
        "--review-only-scenarios", action="store_true", help=f"run only tests marked {MARKER}"
    )
    group.addoption("--review-json", metavar="PATH", help="write every case's result to this file")
    group.addoption("--review-html", metavar="PATH", help="write a report, as one HTML page")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        f"{MARKER}(path, spec=None, model=...): run the test once for each `scenario` in a file, "
        "which is generated from `spec` if it is missing",
    )
    files = config.getoption("review_json") or config.getoption("review_html")
    wanted = files or os.environ.get("AGENT_OBSERVABILITY_URL")
    if wanted and not hasattr(config, "workerinput"):
        from .plugin.run import Run

        config.pluginmanager.register(Run(config))


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if marker := metafunc.definition.get_closest_marker(MARKER):
        from .plugin.marker import parametrize

        parametrize(metafunc, *marker.args, **marker.kwargs)


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if config.getoption("review_only_scenarios"):  # unlike -m, it keeps the user's own filter
        items[:] = [item for item in items if item.get_closest_marker(MARKER)]


@pytest.fixture
def review_checks() -> list[Check]:
    """The checks that `review` runs: the configured ones, unless you override this fixture."""
    from ..config import load_config

    return load_config().checks()


@pytest.fixture
def review_judge() -> Judge | None:
    """The judge of `review`: the configured one, unless you override this fixture."""
    from ..config import load_config

    return load_config().judge()


@pytest.fixture
def review(request: pytest.FixtureRequest, review_checks: list[Check]) -> Iterator[Review]:
    """Assertions on what an agent says and does."""
    from .plugin.outcomes import reviewing

    yield from reviewing(request, review_checks)


# A wrapper of the old style, which every pytest that might load this module knows.
@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, Any, None]:
    ours = "review_checks" in getattr(item, "fixturenames", ())
    if ours or item.config.getoption("review_json"):
        from .plugin.outcomes import reporting

        yield from reporting(item, call, ours)
    else:
        yield


@pytest.hookimpl(tryfirst=True)
def pytest_report_teststatus(report: pytest.TestReport) -> tuple[str, str, str] | None:
    case = getattr(report, CASE, None)
    if case and case["reviewed"] and case["status"] == "errored" and report.failed:
        return "error", "E", "ERROR"
    return None
