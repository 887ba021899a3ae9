"""What the audit log says about one conversation, summed up."""

import json
import os
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import attrs

from ...core.answers import Usage
from .. import audit
from ..store import private
from .desk import Desk
from .settings import ReviewerSettings

VERSION = 1
MAX_HISTORY = 2000


def summary(host: str, conversation: str, settings: ReviewerSettings) -> dict[str, Any]:
    """Counts by reason, usage and the latest records. It holds no text of the conversation."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    history: deque[dict[str, Any]] = deque(maxlen=MAX_HISTORY)
    usage, model = Usage(), None
    for record in _records(host, conversation):
        counts[record.get("by", "guard")][record.get("decision") or record["status"]] += 1
        usage += Usage(**record.get("usage", {}))
        model = record.get("judge") or model
        history.append(record)
    return {
        "version": VERSION,
        "host": host,
        "conversation": conversation,
        "role": settings.role,
        "phases": settings.phases,
        "model": model,
        "counts": {by: dict(found.most_common()) for by, found in counts.items()},
        "usage": attrs.asdict(usage),
        "ambiguity_scores": [record["ambiguity"] for record in history if "ambiguity" in record],
        "answers_seen": counts["ambiguity_gate"]["answered"],
        "history": list(history),
    }


def write_bench_log(desk: Desk) -> None:
    """Write the summary to the file that `TYPESAFE_BENCH_LOG` names. Raises OSError."""
    report = summary(desk.event.host, desk.event.conversation, desk.settings)
    path = os.path.expanduser(os.environ["TYPESAFE_BENCH_LOG"])
    with open(path, "w", encoding="ascii", opener=private) as file:
        json.dump(report, file)


def _records(host: str, conversation: str) -> Iterator[dict[str, Any]]:
    mark = json.dumps(conversation).encode()
    for path in (f"{audit.audit_path()}.1", audit.audit_path()):
        with suppress(OSError), open(path, "rb") as log:
            for line in (line for line in log if mark in line):
                with suppress(ValueError):
                    record = json.loads(line)
                    is_ours = (record["host"], record["conversation"]) == (host, conversation)
                    if is_ours and record["version"] == audit.VERSION:
                        yield record
