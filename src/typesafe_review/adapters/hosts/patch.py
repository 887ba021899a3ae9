"""The changes in a patch, as Codex's `apply_patch` and omp's `edit` take one."""

import re
from itertools import groupby

from ...coding.events import Change

_FILE = r"(?m)^[ \t]*\*\*\* (Add|Update|Delete) File: (.+)\n?"
_MOVE = r"(?m)^[ \t]*\*\*\* Move to: (.+)"
_TAGGED_FILE = r"(?m)^\[(.+?)(?:#[0-9a-fA-F]{4})?\]$"


def read_patch(patch: str) -> tuple[Change, ...]:
    """A patch of `*** Update File:` sections, with hunks like those of a unified diff."""
    _, *parts = re.split(_FILE, patch.replace("\r\n", "\n"))
    changes = []
    for verb, path, body in zip(parts[::3], map(str.strip, parts[1::3]), parts[2::3], strict=True):
        if verb == "Add":
            changes.append(Change(path, _added(body)))
        elif verb == "Delete":
            changes.append(Change(path, "", removes=True))
        else:
            moves = [Change(target.strip()) for target in re.findall(_MOVE, body)]
            changes += [Change(path, edits=_hunks(body), removes=bool(moves)), *moves]
    return tuple(changes)


def read_tagged_patch(patch: str) -> tuple[Change, ...]:
    """A patch of `[path#tag]` sections. These name old lines by number, and give only new text."""
    _, *parts = re.split(_TAGGED_FILE, patch.removeprefix("\ufeff").replace("\r\n", "\n"))
    changes = []
    for name, body in zip(parts[::2], parts[1::2], strict=True):
        path = name.strip("\"' ")
        if re.search(r"(?m)^REM$", body):
            changes.append(Change(path, "", removes=True))
        else:
            moves = [Change(target.strip("\"' ")) for target in re.findall(r"(?m)^MV (.+)", body)]
            edits = (("", _added(body), False),)
            changes += [Change(path, edits=edits, removes=bool(moves)), *moves]
    return tuple(changes)


def _added(body: str) -> str:
    return "".join(f"{line[1:]}\n" for line in body.split("\n") if line.startswith("+"))


def _hunks(body: str) -> tuple[tuple[str, str, bool], ...]:
    edits = []
    lines = body.rstrip("\n").split("\n")
    for is_marker, group in groupby(lines, lambda line: line.startswith(("@@", "***"))):
        if not is_marker:
            hunk = list(group)
            old = "\n".join(line[1:] for line in hunk if not line.startswith("+"))
            new = "\n".join(line[1:] for line in hunk if not line.startswith("-"))
            edits.append((old, new, False))
    return tuple(edits)
