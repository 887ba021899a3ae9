"""What every host's hooks are translated to, and what can be said in return.

These are named tuples: most events need no review, and their process never loads attrs.
"""

from collections.abc import Iterable, Mapping
from enum import StrEnum
from typing import Any, NamedTuple


class Kind(StrEnum):
    """The moments at which a host calls."""

    PROMPT = "prompt"
    BEFORE_TOOL = "before_tool"
    AFTER_TOOL = "after_tool"
    MESSAGE = "message"  # the assistant has said something
    TURN_END = "turn_end"  # one model call and its tools are over
    STOP = "stop"
    SESSION_END = "session_end"


class Change(NamedTuple):
    """What a call does to one file: writes `content`, or else makes `edits`.

    edits: each is the old text, the new text, and whether every occurrence is replaced.
    removes: the file is gone afterwards.
    """

    path: str
    content: str | None = None
    edits: tuple[tuple[str, str, bool], ...] = ()
    removes: bool = False


class Call(NamedTuple):
    """A call to any tool, with the host's own `name` and `input`.

    id: empty where the host gives none.
    command, folder: a shell command, and where it runs if the call says so.
    plan: set if the call submits a plan, and empty if the plan is only in the file `plan_path`.
    """

    name: str
    input: Mapping[str, Any]
    id: str = ""
    command: str | None = None
    folder: str = ""
    changes: tuple[Change, ...] = ()
    plan: str | None = None
    plan_path: str = ""

    @property
    def key(self) -> str:
        """What a call's two events have in common."""
        return self.id or digest(repr((self.command, self.changes)))


class Result(NamedTuple):
    """How a call ended.

    exit_status: None unless a shell command ran to its end and the host reports it.
    answers: each question that the ask tool put to the user, with the answer. None if cancelled.
    """

    text: str = ""
    failed: bool = False
    exit_status: int | None = None
    answers: tuple[tuple[str, str], ...] = ()


class Event(NamedTuple):
    """One call from a host.

    projects: the folders that the agent was opened in, if the host says. `cwd` may have drifted.
    host_folders: where the host has the agent keep plans and notes.
    subagent: empty for the main agent.
    text: the prompt, the assistant's message, or its last message at a turn's end or a stop.
    interrupted: the user or an error cut this work short.
    continued: a hook sent the agent back. Such a prompt is no new task; such a stop is final.
    waiting: the agent stops only until its background tasks end.
    can_ask: the host can put `Decision.ASK` to the user.
    has_user: someone is there for the agent's ask tool, as far as the host tells.
    takes_notes, takes_messages: the reply to this event can reach the model; the user.
    """

    kind: Kind
    host: str
    conversation: str
    cwd: str
    projects: tuple[str, ...] = ()
    host_folders: tuple[str, ...] = ()
    subagent: str = ""
    planning: bool = False
    text: str = ""
    call: Call | None = None
    result: Result | None = None
    interrupted: bool = False
    continued: bool = False
    waiting: bool = False
    can_ask: bool = False
    has_user: bool = True
    takes_notes: bool = False
    takes_messages: bool = True


class Timing(StrEnum):
    """When the model should get a note."""

    INLINE = "inline"  # with this call's result, or at the next step
    ASIDE = "aside"  # at the next step, and not with this call's result
    STEER = "steer"  # as a message of its own where the host has those, and otherwise inline
    QUIET = "quiet"  # with the next prompt


class Note(NamedTuple):
    """Text for the model. No note wakes an idle agent."""

    text: str
    timing: Timing = Timing.INLINE


class Decision(StrEnum):
    """From weakest to strongest. None allows a call: that would skip the user's own prompt."""

    CONTINUE = "continue"  # at a stop
    ASK = "ask"  # before a tool; a host that cannot ask refuses
    DENY = "deny"


class Response(NamedTuple):
    """The default is no opinion. `messages` are for the user, and so is the `reason` to ask."""

    decision: Decision | None = None
    reason: str = ""
    notes: tuple[Note, ...] = ()
    messages: tuple[str, ...] = ()


def combine(responses: Iterable[Response]) -> Response:
    """The strongest decision with its reasons, and every note and message."""
    given = list(responses)
    decisions = [response.decision for response in given if response.decision]
    decision = max(decisions, key=list(Decision).index, default=None)
    return Response(
        decision,
        "\n".join(r.reason for r in given if r.reason and r.decision is decision),
        tuple(note for response in given for note in response.notes),
        tuple(message for response in given for message in response.messages),
    )


def digest(text: str) -> str:
    """A short name for a text."""
    from hashlib import sha256

    return sha256(text.encode(errors="replace")).hexdigest()[:32]
