"""`nox` runs what CI runs. `nox -s agents` also drives real coding agents."""

import nox

nox.options.sessions = ["lint", "types", "tests", "wheel"]
nox.options.default_venv_backend = "uv|virtualenv"

PROJECT = nox.project.load_toml("pyproject.toml")
EVERY_EXTRA = f".[{','.join(PROJECT['project']['optional-dependencies'])}]"


def group(name):
    return nox.project.dependency_groups(PROJECT, name)


@nox.session
def lint(session):
    session.install("-e", ".", *group("lint"))
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("lint-imports")


@nox.session
def types(session):
    session.install("-e", EVERY_EXTRA, *group("types"))
    session.run("mypy")


@nox.session
def tests(session):
    session.install("-e", EVERY_EXTRA, *group("tests"))
    session.run("pytest", *(session.posargs or ["-n", "auto"]))


@nox.session
def wheel(session):
    """The built package, with no extras, does the main job."""
    session.install(".")
    session.run("typesafe-review", "check", "examples/conversations.jsonl", success_codes=[1])
    session.run("python", "examples/review_a_reply.py")
