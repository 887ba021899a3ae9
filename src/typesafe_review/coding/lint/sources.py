"""Which files to lint."""

import os
import subprocess
from collections.abc import Iterator, Sequence
from fnmatch import fnmatch
from pathlib import Path

LANGUAGES = {
    ".py": "python",
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs"), "javascript"),
    **dict.fromkeys((".ts", ".mts", ".cts"), "typescript"),
    ".tsx": "tsx",
}
_NOT_OURS = {"node_modules", "site-packages", "__pycache__", "venv"}
_OUTPUT = {"build", "dist"}  # in a repository, its ignore files say this


def find_sources(paths: Sequence[Path], exclude: Sequence[str] = ()) -> list[Path]:
    """The files named, and the source files in the folders named. Raises ValueError."""
    files: dict[Path, Path] = {}
    for path in paths:
        if path.is_dir():
            found = sorted(path / file for file in _listed(path) if _is_source(path, file))
        elif not path.is_file():
            raise ValueError(f"{path}: no such file or folder.")
        elif path.suffix.lower() not in LANGUAGES:
            raise ValueError(f"{path}: the lint reads only {', '.join(LANGUAGES)} files.")
        else:
            found = [path]
        for file in found:
            if not _is_excluded(file, exclude):
                files.setdefault(file.resolve(), file)
    if not files and not exclude:
        raise ValueError(f"There is no {', '.join(LANGUAGES)} file in {paths[0]}.")
    return list(files.values())


def _listed(folder: Path) -> Iterator[Path]:
    """The files below a folder, without those that git ignores."""
    command = ["git", "-c", "core.fsmonitor=false", "ls-files", "-zco", "--exclude-standard"]
    try:
        listing = subprocess.run(command, cwd=folder, capture_output=True, check=False).stdout
    except FileNotFoundError:
        listing = b""
    if listing:
        yield from map(Path, os.fsdecode(listing).split("\0"))
        return
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not _is_foreign(name) and name not in _OUTPUT]
        yield from (Path(parent, name).relative_to(folder) for name in names)


def _is_foreign(folder: str) -> bool:
    return folder.startswith(".") or folder in _NOT_OURS


def _is_source(folder: Path, file: Path) -> bool:
    return (
        file.suffix.lower() in LANGUAGES
        and not file.name.endswith((".min.js", ".d.ts"))
        and not any(map(_is_foreign, file.parts[:-1]))
        and not (folder / file).is_symlink()  # it could lead to a file that is not ours to send
        and (folder / file).is_file()
    )


def _is_excluded(file: Path, patterns: Sequence[str]) -> bool:
    """Whether a pattern fits some run of the path's parts, from the working directory down."""
    path = f"/{Path(os.path.relpath(file)).as_posix()}/"
    return any(fnmatch(path, f"*/{p.removeprefix('**/').strip('/')}/*") for p in patterns)
