"""One line of JSON for each review: what was decided and why, never what was reviewed."""

import json
import os
import time
from contextlib import suppress
from typing import Any

from .events import Event
from .store import Store, private

VERSION = 1
MAX_BYTES = 10_000_000


def audit_path() -> str:
    """The log. Once it passes `MAX_BYTES` it replaces the one before, which ends in ".1"."""
    return os.path.join(Store("audit").folder, "reviews.jsonl")


def record(event: Event, fields: dict[str, Any]) -> None:
    """Append a record. A log that cannot be written changes nothing."""
    line = {
        "version": VERSION,
        "time": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
        "host": event.host,
        "conversation": event.conversation,
        "subagent": event.subagent or None,
        "event": event.kind,
        "tool": event.call and event.call.name,
        "call_id": (event.call and event.call.id) or None,
        **fields,
    }
    store, path = Store("audit"), audit_path()
    with suppress(OSError):
        store.create()
        with open(path, "ab", buffering=0, opener=private) as log:
            log.write(f"{json.dumps(line)}\n".encode())  # one append, so lines do not mix
        if os.path.getsize(path) > MAX_BYTES:
            with store.locked():
                if os.path.getsize(path) > MAX_BYTES:
                    os.replace(path, f"{path}.1")
