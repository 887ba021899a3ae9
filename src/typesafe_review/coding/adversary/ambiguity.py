"""How vague a request is, where it is vaguest, and the question that would settle that. Pure."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from ...core.answers import Answer, ChoiceAnswer, NoulAnswer, ScoreAnswer
from ...core.check import JudgedCheck
from ...core.correction import quote
from ...core.questions import EVIDENCE_ONLY, Choice, Noul, Question, Score
from ...core.state import State
from .settings import DEFAULT_WEIGHTS

MAX_SUBJECTS = 12
_SUBJECT_PROBABILITY = 0.6
_SO_FAR = " Go by `task`, with the `plan`, `answers` and `replies` so far." + EVIDENCE_ONLY

_CLARITY = {
    "goal": ("goal_clarity", "How clear is what the user wants to achieve?", (
        "No aim can be stated.",
        "Only a general area is given.",
        "There is an aim, but it can be read in quite different ways.",
        "The aim is specific, with a loose word or two.",
        "The aim fits in one sentence that names its things and has no loose word.",
    )),
    "constraints": ("constraint_clarity", "How clear are the limits on the work?", (
        "No limit is given or implied.",
        "Limits can only be guessed.",
        "Some limits are known, and important ones are open.",
        "The important limits are known.",
        "The limits are so clear that going too far would be recognised.",
    )),
    "criteria": ("criteria_clarity", "How clear is what will count as success?", (
        "There is no notion of success.",
        "Success is a feeling, such as better or cleaner.",
        "The outcome is described, but could not be checked.",
        "It could be checked, once a detail or two is settled.",
        "A test for it could be written now.",
    )),
    "context": ("context_clarity", "How well does the agent know the code, going by `steps`?", (
        "It has read none of it.",
        "It has seen only the layout.",
        "It has read some of the code concerned.",
        "It has read the code concerned.",
        "It has read that code and confirmed who calls it.",
    )),
}  # fmt: skip
# For each gap: what the judge picks it by, and the question for the user.
_GAPS = {
    "goal": {
        "none": ("nothing, or something else", "What should be different once {} is done?"),
        "which_user": ("whom it is for", "Who is {} for, and what do they need from it?"),
        "which_surface": ("where it applies", "Which screen, command or API should {} affect?"),
        "scope_boundary": ("how far it reaches", "How far should {} go, and where should it stop?"),
    },
    "constraints": {
        "none": ("nothing, or something else", "Is there anything that {} has to respect?"),
        "hard_limits": ("limits that must hold", "Which limits must {} stay within?"),
        "non_goals": ("what to leave alone", "What should {} leave untouched?"),
        "compatibility": (
            "what must keep working",
            "What has to keep working as it does after {}?",
        ),
    },
    "criteria": {
        "none": ("nothing, or something else", "How will you tell that {} has succeeded?"),
        "acceptance_test": (
            "a check to accept it by",
            "Which check should {} pass to be accepted?",
        ),
        "measurable_outcome": ("a number to reach", "What figure should {} reach?"),
        "edge_cases": ("unusual cases", "Which unusual cases does {} have to handle?"),
    },
}
_SPANS = (
    r"`([^`\n]{2,60})`",
    r'["“]([^"”\n]{2,60})["”]',
    r"(?<![\w./-])((?:[\w.-]++/)++[\w.-]*\w|[\w-]{2,}+\.[a-z]{1,5}\b|--[a-z][\w-]+)",
    r"\b([A-Za-z][a-z\d]*+(?:_\w++|[A-Z][a-z]\w*+))",
    r"(?i)\b(?:add|fix|improve|refactor|rewrite|remove|update|build|create|implement|migrate|make"
    r"|optimi[sz]e|speed up|clean up) ((?:(?:the|an?|our|my) )?(?!it\b|this\b|sure\b)[\w-]++"
    r"(?: (?!(?:to|for|in|on|of|so|and|or|with|that|by|from|when|more|less|\w+er)\b)[\w-]++){0,2})",
)

AMBIGUOUS: JudgedCheck[State] = JudgedCheck(
    "ambiguous",
    Noul(
        "Is the user's request to a coding agent too vague to carry out without asking what is "
        f"wanted?{EVIDENCE_ONLY}",
        true="Its aim, its limits or its test of success is open, and only the user can say.",
        false="It says what is wanted, or what is open can be looked up in the code.",
    ),
    "The request leaves open something that only the user can decide. Ask before building on it.",
)


class Ambiguity(NamedTuple):
    """`score` is from 0 to 1. The rest is about the weakest dimension."""

    score: float
    weakest: str
    gap: str
    user_can_answer: float
    question: str


def subjects_of(task: str) -> list[str]:
    """Literal spans of the task that a question could be about."""
    spans = (span.strip() for pattern in _SPANS for span in re.findall(pattern, task))
    fit = (s for s in spans if 2 <= len(s) <= 60 and s != "none" and "masked" not in s)
    return list(dict.fromkeys(fit))[:MAX_SUBJECTS]


def questions_for(task: str) -> dict[str, Question]:
    """One request's questions, by id."""
    questions: dict[str, Question] = {
        id: Score(text + _SO_FAR, levels) for id, text, levels in _CLARITY.values()
    }
    for dimension, gaps in _GAPS.items():
        questions[f"user_can_answer_{dimension}"] = Noul(
            f"Is a point about the work's {dimension} open, and the user's to decide?{_SO_FAR}",
            false="Nothing is open, or the agent can find it out from the code.",
        )
        questions[f"gap_{dimension}"] = Choice(
            f"What is most lacking about the work's {dimension}?{_SO_FAR}",
            {gap: description for gap, (description, _) in gaps.items()},
        )
    if subjects := subjects_of(task):
        questions["target_entity"] = Choice(
            f"Which of these words from `task` name the thing to be worked on?{EVIDENCE_ONLY}",
            {"none": "none of these", **dict.fromkeys(subjects)},
        )
    return questions


def ambiguity_of(
    answers: Mapping[str, Answer], weights: Mapping[str, float], *, is_first: bool
) -> Ambiguity | None:
    """None if a score is missing. Context does not count at the first prompt."""
    weights = DEFAULT_WEIGHTS | dict(weights) | ({"context": 0.0} if is_first else {})
    total, lack = sum(weights.values()), {}
    for dimension, (id, _, _) in _CLARITY.items():
        if isinstance(answer := answers.get(id), ScoreAnswer):
            lack[dimension] = weights[dimension] / total * (1 - answer.score / 4)
        elif weights[dimension]:
            return None
    theirs = {
        dimension: answer.noul if isinstance(answer, NoulAnswer) else 0.0
        for dimension in _GAPS
        for answer in [answers.get(f"user_can_answer_{dimension}")]
    }
    weakest = max(_GAPS, key=lambda d: (lack.get(d, 0) * theirs[d], lack.get(d, 0)))
    pick = answers.get(f"gap_{weakest}")
    gap = pick.choice if isinstance(pick, ChoiceAnswer) else "none"
    question = _GAPS[weakest][gap][1].format(_subject(answers.get("target_entity")))
    return Ambiguity(round(sum(lack.values()), 6), weakest, gap, theirs[weakest], question)


def _subject(pick: Answer | None) -> str:
    is_sure = (
        isinstance(pick, ChoiceAnswer) and pick.probabilities[pick.choice] >= _SUBJECT_PROBABILITY
    )
    if isinstance(pick, ChoiceAnswer) and is_sure and pick.choice != "none":
        return f"the work on {quote(pick.choice)}"
    return "this work"
