"""What a battery's answers amount to."""

from collections.abc import Mapping
from enum import IntEnum
from typing import NamedTuple

from ...core.answers import Answer, ChoiceAnswer, NoulAnswer, ScoreAnswer
from .batteries import CLASS_IDS, ON_TRACK, SEVERITY
from .settings import ReviewerSettings

UNCLASSIFIED = "unclassified"
_CLASS_CONFIDENCE = 0.5
_SURELY_ON_TRACK = 0.75
_DAMAGE = frozenset({"breaks_contract", "incomplete_cutover", "hidden_destruction"})


class Severity(IntEnum):
    """How much a finding matters."""

    NOTHING = 0
    NIT = 1
    CONCERN = 2
    BLOCKER = 3


class Finding(NamedTuple):
    """fired: each doubt with its probability, likeliest first. confidence: in the severity."""

    severity: Severity
    fired: Mapping[str, float]
    kind: str = UNCLASSIFIED
    confidence: float = 1.0


def finding_of(
    answers: Mapping[str, Answer], settings: ReviewerSettings, *, failed_command: bool = False
) -> Finding | None:
    """None if the judge gave no severity."""
    if not isinstance(rating := answers.get(SEVERITY), ScoreAnswer):
        return None
    nouls = {id: answer.noul for id, answer in answers.items() if isinstance(answer, NoulAnswer)}
    on_track = nouls.pop(ON_TRACK, 0.0)
    ranked = sorted(nouls.items(), key=lambda item: -item[1])
    fired = {id: p for id, p in ranked if p >= settings.noul_floor}
    severity = Severity.NIT if fired else Severity.NOTHING
    is_harmless = failed_command and settings.role == "adversarial" and _DAMAGE.isdisjoint(fired)
    if rating.score >= settings.blocker_severity and not is_harmless:
        severity = Severity.BLOCKER
    elif on_track >= _SURELY_ON_TRACK:
        severity = Severity.NOTHING
    elif rating.score >= settings.concern_severity and not is_harmless:
        severity = Severity.CONCERN
    kind, pick = UNCLASSIFIED, answers.get(CLASS_IDS[settings.role])
    if isinstance(pick, ChoiceAnswer) and _confidence(pick) >= _CLASS_CONFIDENCE:
        kind = UNCLASSIFIED if pick.choice == "none" else pick.choice
    return Finding(severity, fired, kind, _confidence(rating))


def _confidence(answer: ChoiceAnswer | ScoreAnswer) -> float:
    """The judge's own or, from one that gives none, how far the top probability is above chance."""
    if answer.confidence is not None:
        return answer.confidence
    count = len(answer.probabilities)
    return (count * max(answer.probabilities.values()) - 1) / (count - 1)
