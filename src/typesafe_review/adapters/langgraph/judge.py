"""A judge over LangChain's decision models."""

from collections.abc import Mapping
from typing import Any

from langchain_core.decisions import BaseDecisionModel, ClassifierRequest, ClassifierResponse
from langchain_core.decisions import Question as LangChainQuestion
from pydantic import TypeAdapter

from ...core.questions import Question

_QUESTIONS = TypeAdapter(dict[str, LangChainQuestion])


class DecisionModelJudge:
    """Puts the reviewer's questions to a `BaseDecisionModel`, which takes them as they are."""

    def __init__(self, model: BaseDecisionModel) -> None:
        if not isinstance(model, BaseDecisionModel):
            raise TypeError(f"Expected a BaseDecisionModel, not {type(model).__name__}.")
        self._model = model

    async def ask(self, state: Any, questions: Mapping[str, Question]) -> object:
        """One attempt, as a System One payload."""
        return _payload(await self._model.ainvoke(_request(state, questions)))

    def ask_sync(self, state: Any, questions: Mapping[str, Question], timeout: float) -> object:
        """`ask` for blocking code. The reviewer keeps the deadline."""
        return _payload(self._model.invoke(_request(state, questions)))

    def __repr__(self) -> str:
        return f"<DecisionModelJudge of {self._model.model}>"


def _request(state: Any, questions: Mapping[str, Question]) -> ClassifierRequest:
    wire = {id: question.to_dict() for id, question in questions.items()}
    return {"state": state, "questions": _QUESTIONS.validate_python(wire)}


def _payload(response: ClassifierResponse) -> object:
    # JSON mode turns a score's integer levels into the strings that System One sends.
    return {**response.model_dump(mode="json", warnings=False), "id": response.request_id}
