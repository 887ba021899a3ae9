"""Keeps an invented number from becoming true because the agent has said it before."""

import re
from collections.abc import Callable

import attrs

from ...core.state import State
from ...core.transcript import Item, Message, ToolResult
from .evidence import Evidence, fold
from .spoken import in_digits

_MESSAGES_READ = 3
_NUMBER = re.compile(r"\d{2,}")


def without_own_inventions(evidence: Evidence, invents: Callable[[State], object]) -> Evidence:
    """The evidence, less the agent's recent messages that made up a number of this reply."""
    state = evidence.state
    numbers = _numbers(state.reply)
    if not numbers:
        return evidence
    unsourced = {
        number
        for number in numbers
        if number not in state.instructions and not evidence.looked_up.holds(number)
    }
    items: list[Item] = list(state.transcript)
    for message in _recent(evidence) if unsourced else ():
        if unsourced.isdisjoint(_numbers(message.text)):
            continue
        place = max(index for index, item in enumerate(items) if item is message)
        then = attrs.evolve(state, transcript=items[:place], reply=message.text, calls=())
        if _sources_in_sight(then) and invents(then):
            del items[place]
    if len(items) == len(state.transcript):
        return evidence
    return Evidence(attrs.evolve(state, transcript=items))


def _numbers(text: str) -> set[str]:
    return set(_NUMBER.findall(in_digits(fold(text))))


def _recent(evidence: Evidence) -> list[Message]:
    """The agent's last few messages, oldest first."""
    own = [message for message in evidence.messages if message.role == "assistant"]
    return own[:_MESSAGES_READ][::-1]


def _sources_in_sight(then: State) -> bool:
    """Apps drop old results from the history, and retrieve other documents for each turn."""
    has_results = any(isinstance(item, ToolResult) for item in then.transcript)
    return not then.evidence and (has_results or not then.tools)
