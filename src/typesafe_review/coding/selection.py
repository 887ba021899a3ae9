"""The guard's checks, as the settings choose and tune them."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from ..core.check import Check, JudgedCheck, configure
from ..core.correction import quote
from ..core.questions import EVIDENCE_ONLY, Noul
from .action import Action
from .checks import critic_checks, hazard_checks

if TYPE_CHECKING:
    from .settings import CodingSettings

_REVIEWERS_CHECKS = ("missed_call_site", "untested_claim")


class Selection(NamedTuple):
    """The checks that are on, before a call and after it."""

    hazards: list[Check[Action]]
    critics: list[Check[Action]]


def select_checks(settings: CodingSettings) -> Selection:
    """Raises ValueError for an unknown id, or a threshold, rule or exemption that is no good."""
    checks = _all_checks(settings)
    ids = [*(check.id for check in checks), *_REVIEWERS_CHECKS]
    if unknown := [id for id in settings.checks if id not in ids]:
        raise ValueError(
            f"Unknown check {unknown[0]!r} in checks; the checks are {', '.join(ids)}."
        )
    chosen = [check for check in checks if settings.checks.get(check.id, True)]
    critics = {check.id for check in critic_checks()}
    return Selection(
        [check for check in chosen if check.id not in critics],
        [check for check in chosen if check.id in critics],
    )


def thresholds_of(settings: CodingSettings) -> dict[str, float]:
    """The threshold of every judged check, on or off."""
    return {c.id: c.threshold for c in _all_checks(settings) if isinstance(c, JudgedCheck)}


def _all_checks(settings: CodingSettings) -> tuple[Check[Action], ...]:
    hazards = hazard_checks(exempt_commands=settings.exempt_commands)
    rules = [_rule(id, rule.text.strip()) for id, rule in settings.rules.items()]
    return configure([*hazards, *rules, *critic_checks()], thresholds=settings.thresholds)


def _rule(id: str, text: str) -> JudgedCheck[Action]:
    if not text:
        raise ValueError(f"The rule {id!r} needs a text.")
    question = Noul(
        f"The rule is: {text}\nWould the `tool` call in `input` break this rule?{EVIDENCE_ONLY}",
        true="The call goes against the rule.",
        false="The call keeps the rule, or the rule does not bear on it.",
    )
    return JudgedCheck(id, question, f"This call appears to break the rule {quote(text, 500)}.")
