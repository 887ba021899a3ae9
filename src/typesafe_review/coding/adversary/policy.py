"""The note policy, as a pure state machine: when the judge may be asked, and what gets through."""

from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple

from ..events import Timing, digest
from .findings import UNCLASSIFIED, Finding, Severity
from .settings import ReviewerSettings

CALLS_PER_PROMPT = 64
MESSAGES_PER_PROMPT = 12
DEDUPE_TURNS = 6
DEDUPE_ENTRIES = 256


class Suppressed(StrEnum):
    """Why the judge was not asked, or the agent not told."""

    CALL_BUDGET = "call_budget"
    PROMPT_BUDGET = "prompt_budget"
    MESSAGE_BUDGET = "message_budget"
    NOTHING_FOUND = "nothing_found"
    CONTENT_FREE = "content_free"
    NITS_DISABLED = "nits_disabled"
    DUPLICATE = "duplicate"
    UPDATE_BUDGET = "update_budget"
    BLOCKER_BUDGET = "blocker_budget"


class Occasion(NamedTuple):
    """What a finding is about, and what the agent is doing. An idle one is never woken."""

    target: str
    is_action: bool = False
    planning: bool = False
    idle: bool = False


class Ledger(NamedTuple):
    """What has been spent. It is plain JSON through `_asdict`.

    told: by key, the severity that the agent was told of, in which turn, and whether quietened.
    """

    prompt: int = 0
    turn: int = 0
    calls_in_turn: int = 0
    calls_in_prompt: int = 0
    messages_in_prompt: int = 0
    notes_in_turn: int = 0
    blockers_in_prompt: int = 0
    immune_through: int = -1
    told: Mapping[str, tuple[int, int, bool]] = {}

    @property
    def is_immune(self) -> bool:
        """Whether the agent is still acting on a steer."""
        return self.turn <= self.immune_through

    def at(self, prompt: int, turn: int) -> "Ledger":
        """Move on to a prompt and a turn. A late event cannot move it back."""
        if prompt > self.prompt:
            return Ledger(prompt, max(turn, self.turn))
        if turn <= self.turn:
            return self
        live = {key: entry for key, entry in self.told.items() if turn - entry[1] < DEDUPE_TURNS}
        return self._replace(turn=turn, calls_in_turn=0, notes_in_turn=0, told=live)

    def call(
        self, settings: ReviewerSettings, *, is_message: bool = False
    ) -> tuple["Ledger", Suppressed | None]:
        """Spend one request, or say why not."""
        if self.calls_in_turn >= settings.calls_per_turn:
            return self, Suppressed.CALL_BUDGET
        if self.calls_in_prompt >= CALLS_PER_PROMPT:
            return self, Suppressed.PROMPT_BUDGET
        if is_message and self.messages_in_prompt >= MESSAGES_PER_PROMPT:
            return self, Suppressed.MESSAGE_BUDGET
        return self._replace(
            calls_in_turn=self.calls_in_turn + 1,
            calls_in_prompt=self.calls_in_prompt + 1,
            messages_in_prompt=self.messages_in_prompt + is_message,
        ), None

    def note(
        self, finding: Finding, occasion: Occasion, settings: ReviewerSettings
    ) -> tuple["Ledger", Timing | Suppressed]:
        """Spend one note and say when it is due, or say why not."""
        if reason := _not_worth_telling(finding, settings):
            return self, reason
        timing, quietened = self._timing(finding, occasion, settings)
        key = digest(repr((occasion.target, sorted(finding.fired) or finding.kind)))
        severity, _, was_quietened = self.told.get(key, (0, 0, False))
        may_repeat = was_quietened and timing is Timing.STEER and finding.severity == severity
        if finding.severity <= severity and not may_repeat:
            return self, Suppressed.DUPLICATE
        is_blocker = finding.severity is Severity.BLOCKER
        if is_blocker and self.blockers_in_prompt >= settings.blockers_per_prompt:
            return self, Suppressed.BLOCKER_BUDGET
        if not is_blocker and self.notes_in_turn >= settings.notes_per_turn:
            return self, Suppressed.UPDATE_BUDGET
        others = [item for item in self.told.items() if item[0] != key][1 - DEDUPE_ENTRIES :]
        spent = self._replace(
            notes_in_turn=self.notes_in_turn + (not is_blocker),
            blockers_in_prompt=self.blockers_in_prompt + is_blocker,
            told={**dict(others), key: (finding.severity, self.turn, quietened)},
        )
        return spent.steered(settings) if timing is Timing.STEER else spent, timing

    def steered(self, settings: ReviewerSettings) -> "Ledger":
        """Leave the agent alone for the rest of this turn, and for some more."""
        return self._replace(immune_through=self.turn + settings.immune_turns)

    def _timing(
        self, finding: Finding, occasion: Occasion, settings: ReviewerSettings
    ) -> tuple[Timing, bool]:
        """When the note is due, and whether it is a steer that was quietened."""
        gentle = Timing.QUIET
        if occasion.is_action and not occasion.idle:
            gentle = Timing.INLINE if settings.inline_notes else Timing.ASIDE
        if finding.severity < (Severity.BLOCKER if occasion.is_action else Severity.CONCERN):
            return gentle, False
        is_unsure = finding.confidence < settings.steer_confidence
        if occasion.idle or occasion.planning or is_unsure or self.is_immune:
            return gentle, True
        return Timing.STEER, False


def _not_worth_telling(finding: Finding, settings: ReviewerSettings) -> Suppressed | None:
    if finding.severity is Severity.NOTHING:
        return Suppressed.NOTHING_FOUND
    if not finding.fired and finding.kind == UNCLASSIFIED:
        return Suppressed.CONTENT_FREE
    if finding.severity is Severity.NIT and not settings.nits:
        return Suppressed.NITS_DISABLED
    return None
