"""Finds a repository without running git. It is apart from `paths`, which loads attrs."""

import os.path
import re
from contextlib import suppress


def find_root(folder: str) -> str | None:
    """The root of the repository, worktree or submodule that holds a real folder."""
    while not os.path.exists(os.path.join(folder, ".git")):
        if folder == (folder := os.path.dirname(folder)):
            return None
    return folder


def loose_head(root: str) -> str | None:
    """The commit that is checked out, in the usual case where a plain file names it."""
    name = "HEAD"
    for _ in range(2):
        line, path = "", os.path.join(root, ".git", name)
        with suppress(OSError, ValueError):
            if os.path.isfile(path):
                with open(path, encoding="utf-8") as file:
                    line = file.readline(1024).strip()
        if re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", line):
            return line
        name = line.removeprefix("ref: ")
    return None
