"""What outlives a hook's process: small JSON files in folders that only the user can open.

Callers mask text before they store it.
"""

import json
import os
import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from .events import digest

VERSION = 1
KEEP_SECONDS = 7 * 24 * 3600
_LOCK_SECONDS = 1.0
_PLAIN_NAME = re.compile(r"[\w-]{1,120}", re.ASCII)

if sys.platform == "win32":
    import msvcrt

    def _try_lock(descriptor: int) -> None:
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
else:
    import fcntl

    def _try_lock(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)


def state_folder() -> str:
    """The folder for everything that the hooks store."""
    base = os.environ.get("XDG_STATE_HOME", "")
    if not os.path.isabs(base):
        base = os.path.expanduser(os.path.join("~", ".local", "state"))
    return os.path.join(base, "typesafe-review")


def private(path: str, flags: int) -> int:
    """An `opener` for files that only the user can read."""
    return os.open(path, flags, 0o600)


class Store:
    """A folder of named JSON objects. One that is missing, damaged or of another version is empty.

    Reading never raises. Writing raises OSError.
    """

    def __init__(self, *parts: str) -> None:
        self.folder = os.path.join(state_folder(), *map(_file_name, parts))

    @classmethod
    def of_conversation(cls, host: str, conversation: str) -> "Store":
        """The store of one conversation, which its subagents share."""
        return cls("conversations", f"{host}-{conversation}")

    def read(self, name: str) -> dict[str, Any]:
        """The object as it was last written."""
        try:
            with open(self._path(name), "rb") as file:
                stored = json.load(file)
            return dict(stored["data"]) if stored["version"] == VERSION else {}
        except (OSError, ValueError, LookupError, TypeError, RecursionError):
            return {}

    @contextmanager
    def edit(self, name: str) -> Iterator[dict[str, Any]]:
        """Change an object in place. The whole store is locked meanwhile, so be brief."""
        with self.locked():
            data = self.read(name)
            before = json.dumps(data)
            try:
                yield data
            except (AttributeError, LookupError, TypeError, ValueError) as error:
                self.discard(name)  # or what is wrong with it would fail every later event too
                raise OSError("a stored object was damaged") from error
            if json.dumps(data) != before:
                self.write(name, data)

    def write(self, name: str, data: dict[str, Any]) -> None:
        """Replace an object in one step. Hold the lock."""
        draft = os.path.join(self.folder, "draft")
        with open(draft, "w", encoding="ascii", opener=private) as file:
            file.write(json.dumps({"version": VERSION, "data": data}))
        os.replace(draft, self._path(name))

    def discard(self, name: str) -> None:
        """Remove an object, if it is there."""
        with suppress(OSError):
            os.remove(self._path(name))

    def trim(self, prefix: str, keep: int) -> None:
        """Of the objects whose names start with `prefix`, keep only the newest."""
        with suppress(OSError), os.scandir(self.folder) as entries:
            found = [entry for entry in entries if entry.name.startswith(prefix)]
            for entry in sorted(found, key=lambda e: -e.stat().st_mtime)[keep:]:
                os.remove(entry)

    def remove(self) -> None:
        """Remove the folder."""
        _remove_folder(self.folder)

    def create(self) -> None:
        """Make the folder, if it is not there."""
        if not os.path.isdir(self.folder):
            for folder in (state_folder(), os.path.dirname(self.folder), self.folder):
                os.makedirs(folder, 0o700, exist_ok=True)
            _remove_idle_conversations()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other processes and threads out. The system frees the lock of one that dies."""
        self.create()
        with open(os.path.join(self.folder, "lock"), "ab", opener=private) as lock:
            give_up = time.monotonic() + _LOCK_SECONDS
            while True:
                try:
                    _try_lock(lock.fileno())
                    break
                except OSError:
                    if time.monotonic() > give_up:
                        raise
                    time.sleep(0.002)
            yield

    def _path(self, name: str) -> str:
        return os.path.join(self.folder, f"{_file_name(name)}.json")


def _file_name(name: str) -> str:
    return name if _PLAIN_NAME.fullmatch(name) else digest(name)


def _remove_idle_conversations() -> None:
    """Not every conversation gets to say that it has ended."""
    with suppress(OSError), os.scandir(Store("conversations").folder) as entries:
        for entry in entries:
            if entry.stat().st_mtime < time.time() - KEEP_SECONDS:
                _remove_folder(entry.path)


def _remove_folder(folder: str) -> None:
    with suppress(OSError):
        for name in os.listdir(folder):
            os.remove(os.path.join(folder, name))
        os.rmdir(folder)
