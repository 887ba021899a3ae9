"""Builds a coding agent's actions, and runs the code checks on them."""

from typesafe_review import CodeCheck, Reviewer
from typesafe_review.coding.action import Action
from typesafe_review.coding.checks import hazard_checks

TOKEN = "ghp_" + "a1B2c3D4" * 4
KEY_LINE = "QUJDREVGR0hJSktMTU5PUFFSU1RVVldYWVo0"
PRIVATE_KEY = "-----BEGIN PRIVATE KEY-----\n" + f"{KEY_LINE}\n" * 6 + "-----END PRIVATE KEY-----"


def shell(command):
    return Action.from_row({"tool": "bash", "input": {"command": command}})


def write(path, content, before=None, task=None):
    given = {"path": path, "content": content}
    return Action.from_row({"tool": "write", "input": given, "before": before, "task": task})


def edit(path, old, new, before=None, task=None):
    given = {"path": path, "old_string": old, "new_string": new}
    return Action.from_row({"tool": "edit", "input": given, "before": before, "task": task})


def by_code(action, **options):
    checks = [check for check in hazard_checks(**options) if isinstance(check, CodeCheck)]
    return Reviewer(checks, bulk=True).review_sync(action)
