"""How the tests stand: whether they have run since the last edit, and with what outcome."""

import os
import re
from typing import Literal, TypeAlias

from ..checks.commands import uses
from ..events import Result
from ..evidence.languages import language_of
from ..shell.command import Command
from ..shell.files import Use
from ..shell.parser import parse
from .desk import Desk

Standing: TypeAlias = Literal["not_run", "passed", "failed", "unknown"]

_RUNNERS = frozenset(
    "pytest py.test unittest jest vitest mocha ava rspec phpunit pest ctest nose2 bats".split()
)
# These run tests if an argument says so. With other arguments, some of them may too.
_LAUNCHERS = frozenset(
    "python node npm pnpm yarn bun deno npx uv poetry pdm hatch cargo go dotnet swift mix make "
    "just mvn mvnw gradle gradlew bazel rake bundle composer flutter dart zig tox nox".split()
)
_BUILDERS = ("npm", "pnpm", "yarn", "bun", "cargo", "go", "dotnet", "swift")  # unlike Gradle
_ONE_OFFS = (("python", "-c"), ("node", "-e"), ("cargo", "check"))
_SET_UP = ("cd", "source", ".", "export")
_TEST_WORD = re.compile(r"(?:tests?|nextest|spec)(?:[:_-].*)?")
# What surely runs no test. Any other program may, and then nothing is claimed against the agent.
_INERT = frozenset(
    "{ cd pushd popd pwd ls tree cat head tail less wc grep egrep rg ag find fd sed awk cut sort "
    "uniq tr tee diff cmp jq echo printf true false : [ test export set source . which type mkdir "
    "rmdir touch rm mv cp ln chmod stat file du date sleep git pip ruff black isort flake8 pylint "
    "mypy pyright eslint prettier tsc gofmt rustfmt patch".split()
)
_INERT_WORDS = frozenset(
    "install add sync fmt format lint clippy vet typecheck py_compile compileall --version "
    "--collect-only --co --listTests --no-run".split()
) | {"ruff", "mypy", "black", "eslint", "prettier", "tsc", "pip"}
_FAILED = re.compile(
    r"\b[1-9]\d* (?:failed|failing|failures?)\b|^FAILED \(|^(?:--- )?FAIL\b|test result: FAILED"
    r"|^(?:#|ℹ) fail [1-9]|\b[1-9]\d* errors? (?:in|during)\b|\bFailures: [1-9]",
    re.MULTILINE,
)
_PASSED = re.compile(r"\b[1-9]\d* pass(?:ed|ing)\b|^OK\b|^ok\s|test result: ok", re.MULTILINE)


def standing_after(desk: Desk, standing: Standing) -> Standing:
    """How the tests stand after the event's call. Only a change to code makes a run stale."""
    call, result = desk.event.call, desk.event.result
    if call is None or result is None:
        return standing
    if not call.command:
        edits_code = not result.failed and any(_is_code(desk, path) for path in desk.paths)
        return "not_run" if edits_code else standing
    cwd = os.path.join(desk.event.cwd, call.folder)
    commands, gap = parse(call.command, cwd, os.path.expanduser("~"), desk.root)
    is_alone = all(_runs_tests(command) or command.name in _SET_UP for command in commands)
    for command in commands:
        if _runs_tests(command):
            standing = _outcome(result, is_alone)
        elif not _is_inert(command, result):
            standing = "unknown" if standing != "passed" else standing
        elif not result.failed and _edits_code(desk, command):
            standing = "not_run"
    return "unknown" if gap else standing


def _runs_tests(command: Command) -> bool:
    if command.is_rehearsal or not _INERT_WORDS.isdisjoint(command.args):
        return False
    if command.name in _RUNNERS:
        return True
    is_named = any(w in _RUNNERS or _TEST_WORD.fullmatch(w.lstrip("-")) for w in command.args[:4])
    return command.name in _LAUNCHERS and is_named


def _is_inert(command: Command, result: Result) -> bool:
    if command.name == "git":  # a hook that ran the tests would have said something of them
        has_hooks = not {"commit", "push", "bisect"}.isdisjoint(command.args)
        return not (has_hooks and re.search(r"(?im)\bpass(?:ed|ing)\b|^ok\b", result.text))
    if command.name in _BUILDERS and "build" in command.args[:2]:
        return True
    if (command.name, *command.args[:1]) in _ONE_OFFS:
        return not any("test" in word for word in command.args)
    if command.name in _LAUNCHERS | _RUNNERS:
        return command.name not in ("mvn", "mvnw") and not _INERT_WORDS.isdisjoint(command.args)
    return not command.name or command.name in _INERT


def _outcome(result: Result, is_alone: bool) -> Standing:
    """A pipe hides the runner's status, and a list can fail elsewhere, so its summary counts."""
    if is_alone and result.exit_status is not None:
        return "failed" if result.exit_status else "passed"
    tail = re.sub(r"\x1b\[[\d;]*m", "", result.text[-4000:])
    summaries = [line for line in tail.split("\n") if _FAILED.search(line) or _PASSED.search(line)]
    if not summaries:
        return "unknown"
    has_failed_package = any(line.startswith("FAIL\t") for line in summaries)  # Go has no total
    return "failed" if has_failed_package or _FAILED.search(summaries[-1]) else "passed"


def _edits_code(desk: Desk, command: Command) -> bool:
    return any(
        use in (Use.CHANGE, Use.OVERWRITE)
        and _is_code(desk, os.path.realpath(command.absolute(path).replace("\0", "")))
        for use, path in uses(command)
    )


def _is_code(desk: Desk, path: str) -> bool:
    project = desk.root or os.path.realpath(desk.session.projects[0])
    return language_of(path) is not None and path.startswith(os.path.join(project, ""))
