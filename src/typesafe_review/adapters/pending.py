"""Corrections that wait for their conversation's next turn."""

import time
from collections import OrderedDict
from collections.abc import Hashable
from contextlib import suppress

MAX_CONVERSATIONS = 10_000
EXPIRY_SECONDS = 3600.0


class PendingNotes:
    """The latest note of each conversation. The oldest go first, and none outlives an hour."""

    def __init__(self) -> None:
        self._notes: OrderedDict[Hashable, tuple[str, float]] = OrderedDict()

    def add(self, conversation: Hashable, note: str | None) -> None:
        """Keep a note, if there is one and the conversation is known."""
        now = time.monotonic()
        if conversation is not None and note:
            self._notes.pop(conversation, None)
            self._notes[conversation] = (note, now + EXPIRY_SECONDS)
        with suppress(StopIteration, KeyError, RuntimeError):  # empty, or another thread is at it
            while len(self._notes) > MAX_CONVERSATIONS or next(iter(self._notes.values()))[1] < now:
                self._notes.popitem(last=False)

    def take(self, conversation: Hashable) -> str | None:
        """The note, once."""
        note, expires = self._notes.pop(conversation, (None, 0.0))
        return note if time.monotonic() < expires else None
