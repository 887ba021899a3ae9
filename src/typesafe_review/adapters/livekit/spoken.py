"""A `Turn` whose reply is spoken: it can carry markup, and the user can cut it short."""

from collections.abc import Iterable
from typing import Any

import attrs

from ...core.gate import Review
from ...core.verdict import Verdict
from ..turn import Piece, Turn
from .context import without_markup


class SpokenTurn(Turn):
    def note(self, pieces: Iterable[Piece | None]) -> None:
        """Record what flowed to the user without `run`. None ends the reply."""
        self.gate.holds = False
        self._feed(list(pieces))

    async def verdict_if_cut(self, heard: str, written: Verdict | None = None) -> Verdict:
        """The verdict on a reply of which the user heard only the start.

        Only `partial` checks can judge a fragment. `written` is the verdict on the whole reply, if
        the model finished it: then they look again only where they triggered, since that may have
        been on words that nobody heard.
        """
        checks = [
            check
            for check in self._reviewer.checks
            if check.partial and (written is None or check.id in written.triggered)
        ]
        state = self._state(Review(heard, (), checks))
        return self.gate.verdict(await self._reviewer.assess(state, checks) if checks else None)

    def _state(self, review: Review) -> Any:
        return super()._state(attrs.evolve(review, reply=without_markup(review.reply)))
