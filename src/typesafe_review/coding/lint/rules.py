"""The lint's rules, and the one request that covers them all for a function."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ...core.questions import EVIDENCE_ONLY, Noul
from .functions import Function


class Rule(NamedTuple):
    """A finding is reported from `threshold` up. A custom rule has a `question`."""

    id: str
    message: str
    threshold: float
    question: str = ""


NAME = Rule("name-matches-body", "The name suggests something other than what the body does.", 0.8)
COMMENT = Rule("comment-matches-code", "The comment contradicts the code or omits an effect.", 0.8)
ERROR = Rule("helpful-error-message", "The message does not tell a reader what went wrong.", 0.85)
BUILT_IN = (NAME, COMMENT, ERROR)

_MISLEADING_NAME = Noul(
    "Would a caller who read only `name` and `signature` be wrong about what `body` does?"
    + EVIDENCE_ONLY,
    true="The name promises another action, the opposite result, or no change where one is made.",
    false="The name is true of the body, even if it is short or general.",
)
_FALSE_COMMENT = Noul(
    "Does `comment` say something that `body` shows to be untrue?" + EVIDENCE_ONLY,
    true="A stated result, condition, unit or default differs from the code.",
    false="The comment agrees with the code, is only brief, or speaks of code that is not shown.",
)
_SILENT_COMMENT = Noul(
    "Does `body` have a side effect that `comment` and `name` give no hint of?" + EVIDENCE_ONLY,
    true="It unexpectedly writes, deletes, sends, or changes an argument or shared state.",
    false="Its effects are stated or implied, or are only logging or caching.",
)


class Probe(NamedTuple):
    """One possible finding. Its probability is the highest of its questions' answers."""

    rule: Rule
    line: int
    questions: tuple[Noul, ...]


def probes_for(function: Function, rules: Sequence[Rule]) -> Iterator[Probe]:
    """What there is to ask about a function."""
    for rule in rules:
        if function.ignored & {"*", rule.id}:
            continue
        if rule.question:
            yield Probe(rule, function.line, (Noul(rule.question + _ABOUT + EVIDENCE_ONLY),))
        elif rule.id == NAME.id and function.is_own_name:
            yield Probe(rule, function.line, (_MISLEADING_NAME,))
        elif rule.id == COMMENT.id and function.comment:
            yield Probe(rule, function.line, (_FALSE_COMMENT, _SILENT_COMMENT))
        elif rule.id == ERROR.id:
            for number, throw in enumerate(function.throws, 1):
                yield Probe(rule, throw.line, (_unhelpful(number),))


_ABOUT = " Answer about the function in `name`, `signature`, `comment` and `body`."


def _unhelpful(number: int) -> Noul:
    return Noul(
        f"Would someone who saw only `error_messages.message_{number}`, with its values filled "
        "in, be unable to tell what went wrong?" + EVIDENCE_ONLY,
        true="It is generic or cryptic, and names neither the thing at fault nor the condition.",
        false="It names what failed or what was expected.",
    )


def state_of(function: Function) -> dict[str, Any]:
    """What the judge sees. Lines count from the body's start, so moved code stays cached."""
    lines = function.body.split("\n")
    return {
        "name": function.name,
        "signature": function.signature,
        "comment": function.comment,
        "body": "\n".join(f"{number}: {line}" for number, line in enumerate(lines, 1)),
        "error_messages": {
            f"message_{number}": {"line": line - function.body_line + 1, "text": message}
            for number, (line, message) in enumerate(function.throws, 1)
        },
    }
