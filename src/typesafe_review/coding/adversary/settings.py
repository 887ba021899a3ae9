"""The tables `[coding.reviewer]`, `[coding.ambiguity_gate]` and `[coding.stop_gate]`."""

import math
from collections.abc import Callable, Mapping
from typing import Any, Literal, TypeAlias, TypeVar

import attrs

Role: TypeAlias = Literal["adversarial", "advisory"]
DEFAULT_WEIGHTS = {"goal": 0.35, "constraints": 0.25, "criteria": 0.25, "context": 0.15}

T = TypeVar("T", "ReviewerSettings", "AmbiguitySettings", "StopSettings")


def _key(default: Any, top: float | None = None, stricter: Callable[..., Any] | None = None) -> Any:
    """A key from 0 to `top`. A repository can set it only to what `stricter` picks."""

    def check(_: object, field: "attrs.Attribute[Any]", value: Any) -> None:
        if top is not None and not 0 <= value <= top:
            raise ValueError(f"{field.name} must be from 0 to {top:g}")

    return attrs.field(default=default, validator=check, metadata={"stricter": stricter})


@attrs.frozen(kw_only=True)
class ReviewerSettings:
    """`tools` are reviewed besides shell commands, writes and edits."""

    enabled: bool = _key(True, stricter=max)
    role: Role = "adversarial"
    phases: tuple[Literal["plan", "execute"], ...] = ("plan", "execute")
    actions: bool = _key(True, stricter=max)
    messages: bool = _key(True, stricter=max)
    turns: bool = _key(True, stricter=max)
    subagents: bool = _key(False, stricter=max)
    evidence: bool = True
    tools: tuple[str, ...] = ("ast_edit", "eval", "notebook", "debug", "task", "agent")
    inline_notes: bool = True
    nits: bool = _key(False, stricter=max)
    noul_floor: float = _key(0.45, 1, min)
    concern_severity: float = _key(1.5, 3, min)
    blocker_severity: float = _key(2.5, 3, min)
    steer_confidence: float = _key(0.5, 1, min)
    min_message_characters: int = _key(200, 100_000, min)
    immune_turns: int = _key(3, 100, min)
    notes_per_turn: int = _key(4, 32)
    blockers_per_prompt: int = _key(4, 32)
    calls_per_turn: int = _key(8, 64)


def _check_weights(_: object, __: object, weights: Mapping[str, float]) -> None:
    full = DEFAULT_WEIGHTS | dict(weights)
    if full.keys() != DEFAULT_WEIGHTS.keys():
        raise ValueError(f"the keys of weights are {', '.join(DEFAULT_WEIGHTS)}")
    if not all(0 <= w < math.inf for w in full.values()) or sum(full.values()) <= full["context"]:
        raise ValueError("weights cannot be negative, and one besides context must be above 0")


@attrs.frozen(kw_only=True)
class AmbiguitySettings:
    """A missing weight keeps its default, and all are scaled to sum to 1."""

    enabled: bool = _key(True, stricter=max)
    threshold: float = _key(0.2, 1, min)
    user_can_answer_floor: float = _key(0.5, 1, min)
    answers_per_plan: int = _key(3, 20)
    block_plans: bool = _key(True, stricter=max)
    weights: dict[str, float] = attrs.field(factory=dict, validator=_check_weights)


@attrs.frozen(kw_only=True)
class StopSettings:
    """Both thresholds are risks: that work is unfinished, and that nothing was checked."""

    enabled: bool = _key(False, stricter=max)
    unfinished_threshold: float = _key(0.7, 1, min)
    unverified_threshold: float = _key(0.75, 1, min)


def tightened(own: T, project: T, keys: Mapping[str, Any]) -> tuple[T, list[str]]:
    """The user's table with those of a repository's `keys` that are stricter, and the others."""
    fields = attrs.fields_dict(type(own))
    changes, ignored = {}, []
    for key in keys:
        mine, theirs = getattr(own, key), getattr(project, key)
        if (stricter := fields[key].metadata.get("stricter")) and stricter(mine, theirs) == theirs:
            changes[key] = theirs
        elif mine != theirs:
            ignored.append(key)
    return attrs.evolve(own, **changes), ignored
