"""`typesafe_ask`: the tool with which an agent puts its own questions to the judge."""

import json
from collections.abc import Mapping
from typing import Any

from ..core.questions import Choice, Noul, Question, Score

NAME = "typesafe_ask"
SECONDS = 10.0
DESCRIPTION = (
    "Get a fast second opinion, as probabilities, on a text or a JSON state. A noul is a yes-or-no "
    "question, a choice picks one of its options, and a score rates on its levels. The judge has "
    "no tools, writes no prose and sees only the state; each question is answered by itself. It "
    "is weak at counting, arithmetic and dates. Secrets are masked first."
)
_TEXT = {"type": "string"}
_QUESTION = {
    "id": _TEXT | {"description": "Unique. The judge does not see it."},
    "type": _TEXT | {"enum": ["noul", "choice", "score"]},
    "instructions": _TEXT | {"description": "The question, complete in itself."},
    "options": {
        "type": "array",
        "description": "For a choice: 2 to 255.",
        "items": {
            "type": "object",
            "properties": {"name": _TEXT, "description": _TEXT},
            "required": ["name"],
        },
    },
    "levels": {
        "type": "array",
        "items": _TEXT,
        "description": "For a score: 2 to 10, lowest first.",
    },
    "whenTrue": _TEXT | {"description": "For a noul: what counts as yes."},
    "whenFalse": _TEXT | {"description": "For a noul: what counts as no."},
}
SCHEMA: dict[str, Any] = {
    "type": "object",
    "properties": {
        "state": _TEXT | {"description": "All that the judge may look at."},
        "stateFormat": _TEXT | {"enum": ["text", "json"], "description": "json parses the state."},
        "model": _TEXT | {"description": "Leave it out for the configured model."},
        "questions": {
            "type": "array",
            "minItems": 1,
            "items": {
                "type": "object",
                "properties": _QUESTION,
                "required": ["id", "type", "instructions"],
            },
        },
    },
    "required": ["state", "questions"],
}


def read_request(arguments: object) -> tuple[Any, dict[str, Question], str | None]:
    """The state, the questions and the model. Raises ValueError, with a message for the agent."""
    match arguments:
        case {"state": str() | dict() | list() as state, "questions": [_, *_] as listed, **rest}:
            model = rest.get("model") or None
        case _:
            raise ValueError("Give a 'state' and a list of at least one question in 'questions'.")
    if not isinstance(model, str | None):
        raise ValueError("'model' must be a string.")
    if rest.get("stateFormat") == "json" and isinstance(state, str):
        try:
            state = json.loads(state)
        except (ValueError, RecursionError) as error:
            raise ValueError(f"'state' is not JSON: {error}") from None
    questions: dict[str, Question] = {}
    for number, given in enumerate(listed, 1):
        try:
            id = given.get("id") if isinstance(given, Mapping) else None
            if not (isinstance(id, str) and id) or id in questions:
                raise ValueError("It needs an 'id' that no other question has.")
            questions[id] = _question(given)
        except (ValueError, TypeError) as error:
            raise ValueError(f"Question {number}: {error}") from None
    return state, questions, model


def _question(given: Mapping[str, Any]) -> Question:
    instructions = given.get("instructions", "")
    match given:
        case {"type": "noul"}:
            return Noul(instructions, given.get("whenTrue"), given.get("whenFalse"))
        case {"type": "score", "levels": list(levels)}:
            return Score(instructions, levels)
        case {"type": "choice", "options": dict(options)}:
            return Choice(instructions, options)
        case {"type": "choice", "options": list(listed)}:
            named = [o if isinstance(o, Mapping) else {"name": o} for o in listed]
            options = {option.get("name"): option.get("description") for option in named}
            if len(options) < len(listed):
                raise ValueError("Two options have the same name.")
            return Choice(instructions, options)
    raise ValueError("Its 'type' must be noul, choice with 'options', or score with 'levels'.")
