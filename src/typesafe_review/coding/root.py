"""Finds a repository without running git. It is apart from `paths`, which loads attrs."""

import os.path


def find_root(folder: str) -> str | None:
    """The root of the repository, worktree or submodule that holds a real folder."""
    while not os.path.exists(os.path.join(folder, ".git")):
        if folder == (folder := os.path.dirname(folder)):
            return None
    return folder
