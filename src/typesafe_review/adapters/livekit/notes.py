"""The correction that waits for an agent's next reply, and the message that carries it."""

from collections.abc import Iterable

import attrs
from livekit.agents import Agent, llm, utils

from ...core.correction import next_turn_note

_ID_PREFIX = "typesafe_note_"  # OpenAI's realtime API takes ids of up to 32 characters


def note_message(text: str, role: llm.ChatRole = "system") -> llm.ChatMessage:
    """LiveKit rewrites a late system message for the providers that take none."""
    return llm.ChatMessage(id=utils.shortuuid(_ID_PREFIX), role=role, content=[text])


def is_note(item: llm.ChatItem) -> bool:
    return item.id.startswith(_ID_PREFIX)


@attrs.define(eq=False)
class Note:
    """The findings of one verdict, owed to the agent that earned them.

    `before` is the id of a call that the model made after it had seen the note.
    """

    agent: Agent
    findings: tuple[str, ...] = attrs.field(repr=False)
    before: str | None = None


def text_of(notes: Iterable[Note]) -> str:
    return next_turn_note(finding for note in notes for finding in note.findings)


def with_notes(items: list[llm.ChatItem], notes: list[Note]) -> list[llm.ChatItem]:
    """A new list, with the notes last so that the cached prefix stays as it is.

    Once the model has answered them with a call, they stay ahead of it. Behind its result,
    "call the tool" would ask for a second call.
    """
    if not notes:
        return items.copy()
    answered = (
        index
        for index, item in enumerate(items)
        if item.type == "function_call" and item.call_id == notes[-1].before
    )
    place = next(answered, len(items))
    return [*items[:place], note_message(text_of(notes)), *items[place:]]
