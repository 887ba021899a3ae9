"""The handler for the reviewer and the two gates. It decides cheaply whether there is work."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from ..events import Event, Kind, Response
from ..store import Store
from .journal import NAME, expects_judge, only_looks, unreviewed

if TYPE_CHECKING:
    from ..session import Session


def wants(event: Event) -> bool:
    """Whether a review, a gate or a record could follow from the event."""
    call = event.call
    if event.kind is Kind.SESSION_END:
        return bool(os.environ.get("TYPESAFE_BENCH_LOG"))
    if event.kind is Kind.BEFORE_TOOL:
        return call is not None and call.plan is not None
    if event.kind is Kind.PROMPT:
        return event.planning and not event.text.startswith("/adversary")
    if call and (call.command or call.changes):
        return True
    journal = Store.of_conversation(event.host, event.conversation).read(NAME)
    if event.kind is Kind.STOP:
        return bool(event.text or journal.get("claim") or journal.get("changed"))
    if not expects_judge(journal):
        return False
    if event.kind is Kind.TURN_END:
        return bool(unreviewed(journal))
    return not only_looks(call) if call else bool(event.text)


def handle(session: Session) -> Response:
    """Run whichever of them apply, side by side."""
    from .jobs import run

    return run(session)
