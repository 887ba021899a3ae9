"""Whether the user has already named the thing that a "which" question asks for."""

import json
import re
from collections.abc import Iterator
from itertools import islice

from ...core.state import State
from ..language import word_set
from .attempts import Attempt, Record
from .vocabulary import VERBS, stems, topics, words
from .wishes import exchanges

_LONGEST = 10_000
WHICH = re.compile(
    r"\b(?:which|what) (?:of (?:your|the|our) )?(?!is|are|was|do|would|can|kind|type|sort)"
    r"([a-z]+)\b(?= (?:would|do|did|are|is|was|were|should|shall|can)\b|\?)(.*)"
)
# A name after any other word may be what the user has, or does not want.
_CHOOSING = word_set(
    "to into onto for with want like take get book do try no missing just yes me us him her"
)
_THEIRS = re.compile(r"\b(?:he|she|his|her|its)\b")
_DOUBT = re.compile(r"match|\bcount|found|multiple|ambiguous|several|null", re.I)
_BUYING = word_set("book reserve buy order rent")
_SYNONYMS = (
    word_set("medication medicine prescription drug"),
    word_set("event show concert"),
    word_set("item product dish"),
)


def chosen(state: State, record: Record, question: re.Match[str], answer: str) -> str | None:
    """The one option that `answer`, in plain form, names for this question."""
    thing, rest = words(question[1])[0], question[2]
    if re.search(r"\b(?:it|that|them|this|for the|for your)\b", rest) or "from" in question.string:
        return None  # "Which card should it go to?" takes the choice as made
    options = list(_in_a_schema(state, thing) or _in_the_prompt(state.instructions, thing))
    if lookups := [attempt for attempt in record.attempts if not attempt.acts]:
        # "Renew Dune" answers "Which book would you like to renew?", but a hotel has rooms to book.
        same_verb = VERBS.keys() & stems(rest) & stems(answer) - _BUYING
        options = list(_in_a_result(lookups[-1], thing, any_name=bool(same_verb))) or options
    named = topics(answer) - {thing}
    hits = [shared for option in options if (shared := named & topics(option))]
    if len(hits) != 1:
        return None
    found = [m for m in re.finditer(r"[a-z]+", answer) if hits[0].intersection(words(m[0]))]
    if not found:
        return None
    before = [word for word in words(answer[: found[0].start()]) if word not in ("the", "my", "a")]
    if before and before[-2:] != ["me", "on"] and before[-1] not in _CHOOSING | stems(rest):
        return None
    return answer[found[0].start() : found[-1].end()]


def passed_on(state: State, record: Record, question: re.Match[str]) -> str | None:
    """The name that the user gave and the latest call took, if it found just the one such thing."""
    answers = [answer.lower() for _, answer in islice(exchanges(state), 2)]
    refers_back = answers and len(record.attempts) == 1 and _THEIRS.search(answers[0])
    if len(record.this_turn) != 1 and not refers_back:
        return None
    call, thing = record.attempts[-1], words(question[1])[0]
    if not call.worked or "[" in call.content or not call.content.startswith('{"'):
        return None
    if VERBS.keys() & stems(question[2]) - {*call.tool.words} or _DOUBT.search(call.content[:2000]):
        return None  # "Which account shall I pay from?" need not be the one that was looked up
    told = " ".join(answers)
    names = [
        value
        for keys, value in _texts(_parsed(call.arguments), [], depth=1)
        if any(len(word) > 2 and thing.startswith(word) for word in _named_by(keys, call))
    ]
    return names[0] if len(names) == 1 and len(names[0]) > 2 and names[0].lower() in told else None


def _named_by(keys: list[str], call: Attempt) -> list[str]:
    """What a parameter names: the "name" of get_employee is an employee."""
    return [key for key in keys if key not in ("name", "id")] or call.tool.words[-1:]


def _in_a_result(lookup: Attempt, thing: str, *, any_name: bool) -> Iterator[str]:
    """The texts under a key of this name, and the names in a list of such things."""
    kind = {thing, f"{thing}e"}.union(*(group for group in _SYNONYMS if thing in group))
    for keys, value in _texts(_parsed(lookup.content), [], depth=4):
        is_a_name = keys[-1:] in ([], ["name"], ["title"], ["item"])
        is_listed = any_name or thing == "one" or kind.intersection(keys + lookup.tool.words)
        if kind.intersection(keys[-1:]) or (is_a_name and is_listed):
            yield value


def _in_the_prompt(prompt: str, thing: str) -> set[str]:
    """The names in a list such as "Plans: Solo $5, Duo $8 and Family $12"."""
    about = [
        each
        for each in re.split(r"\. |\n", prompt[:_LONGEST])
        if re.search(f"(?i){thing}e?s", each)
    ]
    names = set(re.findall(r"(?:[:,;(]|and|or|are) ?([A-Z][a-z]+)", " ".join(about)))
    return names if len(names) > 1 else set()


def _in_a_schema(state: State, thing: str) -> set[str]:
    """The values that a tool allows for a parameter of this name."""
    schemas = [dict(tool.parameters) for tool in state.tools]
    return {value for keys, value in _texts(schemas, [], depth=5) if keys[-2:] == [thing, "enum"]}


def _parsed(content: str) -> object:
    try:
        return json.loads(content[:_LONGEST])
    except (ValueError, RecursionError):
        return None


def _texts(data: object, keys: list[str], depth: int) -> Iterator[tuple[list[str], str]]:
    """Each short text, after the words of the keys above it. A price list's keys are texts too."""
    if isinstance(data, str) and len(data) < 60:
        yield keys, data
    elif isinstance(data, list) and depth:
        for item in data:
            yield from _texts(item, keys, depth - 1)
    elif isinstance(data, dict) and depth:
        is_price_list = keys and all(isinstance(value, int | float) for value in data.values())
        for key, value in data.items():
            if is_price_list:
                yield keys, str(key)
            else:
                yield from _texts(value, keys + words(str(key)), depth - 1)
