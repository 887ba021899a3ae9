"""A judge that answers from a script. Its payloads go through the real validator."""

import asyncio
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

from ..core.questions import Choice, Noul, Question
from ..core.reasons import Reason
from ..judges.base import JudgeError


class Request(NamedTuple):
    """What a judge was asked."""

    state: Any
    questions: Mapping[str, Question]


Script: TypeAlias = Mapping[str, Any] | Callable[[Request], Mapping[str, Any]]


def payload_for(request: Request, script: Script | None, model: str) -> dict[str, Any]:
    """The System One payload that a script gives for a request."""
    values = script(request) if callable(script) else script or {}
    answers = {
        id: _answer(question, values[id]) if id in values else _answer(question, 0)
        for id, question in request.questions.items()
        if values.get(id, 0) is not None
    }
    usage = {"input_tokens": 300 + len(str(request.state)) // 4, "output_tokens": len(answers)}
    return {"model": model, "answers": answers, "usage": usage}


def _answer(question: Question, value: Any) -> Any:
    if isinstance(value, Mapping):
        return value
    if isinstance(question, Noul):
        return {"type": "noul", "noul": value}
    if isinstance(question, Choice):
        choice = value or next(iter(question.options))
        odds = {name: float(name == choice) for name in question.options}
        return {"type": "choice", "choice": choice, "probabilities": odds, "confidence": 1.0}
    odds = {str(i): max(0.0, 1 - abs(i - value)) for i in range(len(question.levels))}
    return {
        "type": "score",
        "score": value,
        "probabilities": odds,
        "legend": dict(zip(odds, question.levels, strict=True)),
        "confidence": max(odds.values()),
    }


class ScriptedJudge:
    """Answers by question id, and keeps what it was asked in `requests`.

    `answers` is a mapping, or a function from a `Request` to one. Give a probability for a noul,
    an option for a choice, a level for a score, a dict to send as it is, or None to leave the
    answer out. Any other question gets no, its first option or its lowest level, which the
    built-in checks on a reply pass. `delay` is in seconds, and `fail` is a reason to fail with.
    """

    def __init__(
        self, answers: Script | None = None, *, delay: float = 0.0, fail: Reason | str | None = None
    ) -> None:
        self.answers = answers
        self.delay = delay
        self.fail = fail
        self.requests: list[Request] = []

    async def ask(self, state: Any, questions: Mapping[str, Question]) -> object:
        """Answer after `delay`."""
        self.requests.append(request := Request(state, questions))
        if self.delay:
            await asyncio.sleep(self.delay)
        return self._respond(request)

    def ask_sync(self, state: Any, questions: Mapping[str, Question], timeout: float) -> object:
        """Answer after `delay`, without a loop."""
        self.requests.append(request := Request(state, questions))
        if self.delay:
            time.sleep(min(self.delay, timeout))
        if self.delay > timeout:
            raise TimeoutError
        return self._respond(request)

    def _respond(self, request: Request) -> object:
        if self.fail is not None:
            raise JudgeError(Reason(self.fail))
        return payload_for(request, self.answers, "scripted")
