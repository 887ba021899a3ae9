"""The handler that looks for hazards before a call, and criticises a change after it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .events import Event, Kind, Response

if TYPE_CHECKING:
    from .session import Session


def wants(event: Event) -> bool:
    """A command or a change that is about to run, or a change that was made."""
    if event.call is None:
        return False
    if event.kind is Kind.BEFORE_TOOL:
        return bool(event.call.command or event.call.changes)
    return bool(event.call.changes)


def handle(session: Session) -> Response:
    """Review each of the call's files, or its command."""
    from .reviews import after_call, before_call

    event = session.event
    review = before_call if event.kind is Kind.BEFORE_TOOL else after_call
    return review(session, event.call) if event.call else Response()
