"""What reviews keep in graph state: verdicts, and corrections that wait for a model call."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, NotRequired, TypeAlias
from uuid import uuid4

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, convert_to_messages
from typing_extensions import TypedDict

from ...core.verdict import FORMAT_VERSION, Verdict

MAX_RECORDS = 200
# LiveKit sends what was spoken back in at each turn, under an id of its own. That is no new reply.
_SPOKEN_COPY = "item_"
_NOTE = "review-note-"
Record: TypeAlias = dict[str, Any]

logger = logging.getLogger("typesafe_review")


def add_records(old: list[Record] | None, new: list[Record] | None) -> list[Record]:
    """The reducer of `ReviewState`: the latest 200 records, each once.

    A subgraph hands back all the records that it was given, so they are merged by id. A correction
    that one branch has delivered stays delivered.
    """
    old, new = old or [], new or []
    if len(old) >= MAX_RECORDS:  # a slower branch still has records that were dropped since
        kept = {record.get("id") for record in old} - {None}
        new = new[next((i for i, record in enumerate(new) if record.get("id") in kept), 0) :]
    merged: dict[object, Record] = {}
    for record in [*old, *new]:
        key = record.get("id") or id(record)
        if not merged.get(key, {}).get("delivered"):
            merged[key] = record
    return list(merged.values())[-MAX_RECORDS:]


class ReviewState(TypedDict):
    """Mix this into a graph's state. Both keys hold plain, versioned JSON, oldest first."""

    verdicts: NotRequired[Annotated[list[Record], add_records]]
    corrections: NotRequired[Annotated[list[Record], add_records]]


def read(state: Any, key: str) -> Any:
    """A key of a state that is a dict, a dataclass or a Pydantic model. None if it has none."""
    return state.get(key) if isinstance(state, Mapping) else getattr(state, key, None)


def record_of(verdict: Verdict, **fields: Any) -> Record:
    """A verdict as it is stored."""
    return {**verdict.to_dict(), "id": uuid4().hex, **fields}


def update_for(
    verdicts: Iterable[Verdict],
    delivered: Iterable[Record],
    owner: str | None = None,
    **fields: Any,
) -> Record:
    """The state update that stores verdicts and their corrections, and retires `delivered`.

    The corrections are for the node or agent `owner`, or with None for whichever comes next.
    """
    records = []
    corrections = [
        {"version": FORMAT_VERSION, "id": correction["id"], "delivered": True}
        for correction in delivered
    ]
    for verdict in verdicts:
        records.append(record := record_of(verdict, **fields))
        if not verdict.rejected and (note := verdict.correction):
            link = {key: record[key] for key in ("version", "id", "message_id")}
            corrections.append({**link, "agent": owner, "note": note})
    return {"verdicts": records} | ({"corrections": corrections} if corrections else {})


def positions(messages: Sequence[Any]) -> dict[str, int]:
    """Each message's id and its index. Without `add_messages`, an index may stand for an id."""
    return {message.id or f"#{index}": index for index, message in enumerate(messages)}


def owed(state: Any, messages: Sequence[Any], agent: str | None = None) -> list[Record]:
    """The corrections on `messages` that no model call has had yet, but not another agent's.

    A node of ours retires those that it delivers. A node of the app's cannot, so a later reply
    with no verdict counts as delivery too.
    """
    try:
        waiting = [record for record in read(state, "corrections") or () if record.get("note")]
        waiting = [r for r in waiting if agent is None or r.get("agent") in (None, agent)]
        if not waiting:
            return []
        messages = convert_to_messages(messages)
        reviewed = {record.get("message_id") for record in read(state, "verdicts") or ()}
        recent: set[str | None] = {None}  # structured output has no message
        for id, index in reversed(positions(messages).items()):
            is_reply = isinstance(messages[index], AIMessage) and not id.startswith(_SPOKEN_COPY)
            if is_reply and id not in reviewed:
                break
            recent.add(id)
        return [record for record in waiting if record["message_id"] in recent]
    except Exception as error:
        logger.warning("The pending corrections could not be read (%s).", type(error).__name__)
        return []


def as_messages(corrections: Iterable[Record]) -> list[HumanMessage]:
    """One message with all their notes, or none."""
    notes = dict.fromkeys(record["note"] for record in corrections)
    return [note_message("\n".join(notes))] if notes else []


def note_message(note: str) -> HumanMessage:
    """Notes go as a user message, since some providers refuse or drop a late system message."""
    return HumanMessage(note, id=f"{_NOTE}{uuid4().hex}")


def is_note(message: BaseMessage) -> bool:
    """Whether we wrote it. It quotes a fault, which must not pass for something the user said."""
    return (message.id or "").startswith(_NOTE)


def with_correction(state: Any, messages_key: str = "messages") -> list[Any]:
    """The messages for a model call: a copy, with any pending correction at the end, once."""
    messages = read(state, messages_key)
    return [*messages, *as_messages(owed(state, messages))]
