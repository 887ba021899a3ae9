"""The ambiguity gate's caps, as a pure state machine."""

from collections.abc import Sequence
from typing import NamedTuple

from .ambiguity import Ambiguity
from .settings import AmbiguitySettings

MAX_BLOCKS = 2
_DIMENSIONS = 3
_MAX_REPLIES = 8
_MAX_ANSWERS = 20


class Plan(NamedTuple):
    """One plan's history. It is plain JSON through `_asdict`, and its text is masked.

    steered: the dimensions that the agent was told of. pending: the question last suggested.
    begun: an event has come in plan mode.
    """

    task: str = ""
    text: str = ""
    answers: Sequence[Sequence[str]] = ()
    replies: Sequence[str] = ()
    steered: Sequence[str] = ()
    pending: str = ""
    blocks: int = 0
    begun: bool = False
    submitted: bool = False

    def answered(self, question: str, answer: str) -> "Plan":
        """The user has answered through the ask tool."""
        return self._replace(
            answers=[*self.answers, (question, answer)][-_MAX_ANSWERS:], pending=""
        )

    def replied(self, text: str) -> "Plan":
        """The user has typed something, which answers the pending question if there is one."""
        if self.pending:
            return self.answered(self.pending, text)
        return self._replace(replies=[*self.replies, text][-_MAX_REPLIES:])

    def is_open(self, settings: AmbiguitySettings, *, submitting: bool) -> bool:
        """Whether a score could still lead to anything."""
        has_room = self.blocks < MAX_BLOCKS if submitting else len(self.steered) < _DIMENSIONS
        return has_room and len(self.answers) < settings.answers_per_plan

    def decide(
        self, found: Ambiguity, settings: AmbiguitySettings, *, submitting: bool, immune: bool
    ) -> tuple["Plan", str]:
        """One of "block", "steer", "suppressed_dedupe", "suppressed_immune" and "none"."""
        is_theirs = found.user_can_answer >= settings.user_can_answer_floor
        is_vague = found.score > settings.threshold and is_theirs
        if not (is_vague and self.is_open(settings, submitting=submitting)):
            return self, "none"
        if submitting:
            return self._replace(blocks=self.blocks + 1, pending=found.question), "block"
        if found.weakest in self.steered:
            return self, "suppressed_dedupe"
        if immune:
            return self, "suppressed_immune"
        return self._replace(
            steered=[*self.steered, found.weakest], pending=found.question
        ), "steer"
