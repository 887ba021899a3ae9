"""Answers, and the validation that stands between a judge's payload and everything else."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

import attrs

from .questions import Choice, Noul, Question, Score
from .reasons import Reason

DOLLARS_PER_INPUT_TOKEN = 0.042 / 1_000_000
_EPSILON = 1e-9
_OBJECT = (dict, Mapping)  # the usual type first, since the other is slow to test for
_LABEL = re.compile(r"[\w.:/@~+-]{1,100}", re.ASCII)


@attrs.frozen
class NoulAnswer:
    """`noul` is the probability of yes."""

    noul: float


@attrs.frozen
class ChoiceAnswer:
    """The option picked, and the probability of each."""

    choice: str
    probabilities: Mapping[str, float] = attrs.field(hash=False)
    confidence: float | None = None


@attrs.frozen
class ScoreAnswer:
    """The expected level, from 0 to n-1, and the probability of each level under "0", "1"..."""

    score: float
    probabilities: Mapping[str, float] = attrs.field(hash=False)
    confidence: float | None = None


Answer: TypeAlias = NoulAnswer | ChoiceAnswer | ScoreAnswer


@attrs.frozen
class Usage:
    """Tokens as the judge reported them. `cost` is in US dollars, or None if it is unknown."""

    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None

    def __add__(self, other: "Usage") -> "Usage":
        costs = [cost for cost in (self.cost, other.cost) if cost is not None]
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            sum(costs) if costs else None,
        )


@attrs.frozen(eq=False)
class Answers(Mapping[str, Answer]):
    """The valid answers by question id. `unjudged` says why each of the others is missing."""

    valid: Mapping[str, Answer] = attrs.Factory(dict)
    unjudged: Mapping[str, Reason] = attrs.Factory(dict)
    judge: str | None = None
    usage: Usage = attrs.Factory(Usage)
    request_id: str | None = None

    def __getitem__(self, id: str) -> Answer:
        return self.valid[id]

    def __iter__(self) -> Iterator[str]:
        return iter(self.valid)

    def __len__(self) -> int:
        return len(self.valid)

    @classmethod
    def failed(
        cls, questions: Mapping[str, Question], reason: Reason, request_id: str | None = None
    ) -> "Answers":
        """No answer to any of `questions`."""
        return cls(unjudged=dict.fromkeys(questions, reason), request_id=request_id)


def label(value: object) -> str | None:
    """A model name or request id from a server, if it is plain enough to log."""
    return value if isinstance(value, str) and _LABEL.fullmatch(value) else None


def validate(payload: object, questions: Mapping[str, Question]) -> Answers:
    """Check each answer in a System One payload by itself. Never raises."""
    if not isinstance(payload, _OBJECT) or not isinstance(raw := payload.get("answers"), _OBJECT):
        return Answers.failed(questions, Reason.MALFORMED_RESPONSE)
    valid, unjudged = {}, {}
    for id, question in questions.items():
        try:
            valid[id] = _answer(raw[id], question)
        except (LookupError, TypeError, ValueError, AttributeError):
            unjudged[id] = Reason.INVALID_ANSWER
    model = label(payload.get("model"))
    usage = _usage(payload.get("usage"), model)
    return Answers(valid, unjudged, model, usage, label(payload.get("id")))


def _answer(raw: Any, question: Question) -> Answer:
    # Jev rounds every number to two decimals separately, so the slack grows with their count.
    kind = raw["type"]
    if kind == "noul" and isinstance(question, Noul):
        return NoulAnswer(_number(raw["noul"]))
    confidence = None if raw.get("confidence") is None else _number(raw["confidence"])
    if kind == "choice" and isinstance(question, Choice):
        odds = _distribution(raw["probabilities"], list(question.options))
        if odds[raw["choice"]] >= max(odds.values()) - 0.02 - _EPSILON:
            return ChoiceAnswer(raw["choice"], odds, confidence)
    elif kind == "score" and isinstance(question, Score):
        n = len(question.levels)
        odds = _distribution(raw["probabilities"], [str(level) for level in range(n)])
        score = _number(raw["score"], n - 1)
        expected = sum(level * p for level, p in enumerate(odds.values()))
        if abs(score - expected) <= 0.025 + 0.0025 * n * (n - 1) + _EPSILON:
            return ScoreAnswer(score, odds, confidence)
    raise ValueError("the answer does not fit its question")


def _number(value: Any, top: float = 1.0) -> float:
    if type(value) is float and 0 <= value <= top:
        return value
    if type(value) in (float, int) and -_EPSILON <= value <= top + _EPSILON:  # not NaN, not bool
        return float(value if 0 <= value <= top else round(value))
    raise ValueError("not a number in range")


def _distribution(raw: Any, names: list[str]) -> dict[str, float]:
    odds = {name: _number(raw[name]) for name in names}
    slack = min(0.5, max(0.02, 0.005 * len(names)))
    if len(raw) != len(names) or abs(sum(odds.values()) - 1) > slack + _EPSILON:
        raise ValueError("not a distribution over the options")
    return odds


def _usage(raw: object, model: str | None) -> Usage:
    if not isinstance(raw, _OBJECT):
        return Usage()
    sent, received = _count(raw.get("input_tokens")), _count(raw.get("output_tokens"))
    billed: Any = raw.get("cost")
    if type(billed) in (float, int) and 0 <= billed <= 1000:
        return Usage(sent, received, float(billed))
    return Usage(
        sent, received, sent * DOLLARS_PER_INPUT_TOKEN if model and "jev" in model else None
    )


def _count(value: object) -> int:
    return value if type(value) is int and 0 <= value < 2**40 else 0
