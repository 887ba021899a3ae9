"""Writes the files that evals keep: scenarios, recordings, results and thresholds."""

import os
import shutil
from pathlib import Path


def write_whole(path: Path, text: str) -> None:
    """Replace a file in one step, so that neither a reader nor a crash meets half of it.

    A link to it and its permissions stay.
    """
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{os.urandom(6).hex()}.tmp")
    try:
        draft.write_text(text, encoding="utf-8", errors="replace")
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
