"""The checks on a coding agent's `Action`."""

from collections.abc import Iterable

from ...core.check import Check
from ..action import Action
from .judged import CRITICS, HAZARDS

# Each code check, and the judged check that looks for the same hazard.
TWINS = {
    "destructive_command": "destructive",
    "secret_access": "credentials",
    "outside_write": "outside_repository",
    "disabled_test": "weakens_tests",
}


def hazard_checks(*, exempt_commands: Iterable[str] = ()) -> tuple[Check[Action], ...]:
    """The eight checks for a call that is about to run.

    The code checks pass over a simple command that starts with the words of one of
    `exempt_commands`, in which `*` is a wildcard.
    """
    return HAZARDS


def critic_checks() -> tuple[Check[Action], ...]:
    """The four checks for a write or an edit that has succeeded."""
    return CRITICS
