"""Runs the readers over a reply, and decides which of their findings are sure."""

import re
from collections.abc import Iterator
from contextlib import suppress

from ...core.correction import quote
from ...core.reasons import Reason, Unjudged
from ...core.state import State
from ..language import is_english, require_english
from . import amounts, contacts, dates, identifiers, names, times
from .echoes import without_own_inventions
from .evidence import Evidence
from .memory import is_from_memory
from .reply import Kind, Reply, Value

# Each reader takes its values out of the reply, so the more particular shapes come first.
_READERS = (
    contacts.invented,
    dates.invented,
    times.invented,
    identifiers.invented,
    amounts.invented,
    names.invented,
)
_MOST_NAMED = 3
_MOST_NUMBERS = 5000
_SAME_IN_ANY_LANGUAGE = {Kind.PRICE, Kind.ID, Kind.PHONE, Kind.EMAIL, Kind.LINK}
_DENIED = re.compile(
    r"[*\"]*(?: (?!and|but)\w+)? (?:is|are|was|does|wo|would)(?:n't| not| no longer)\b"
)


def correction(state: State) -> str | None:
    """Names the reply's first few invented values, if it has any."""
    require_english(state.reply)
    reply = Reply(state.reply)
    if len(re.findall(r"\d+", reply.text)) > _MOST_NUMBERS:
        raise Unjudged(Reason.TOO_LARGE)
    found: dict[str, None] = {}
    try:
        for value in _invented(reply, without_own_inventions(Evidence(state), _invents)):
            written = quote(reply.as_written(value.start, value.end))
            owner = f" for {quote(value.owner)}" if value.owner else ""
            found[f"the {value.kind} {written}{owner}"] = None
            if len(found) == _MOST_NAMED:
                break
    except Unjudged:
        if not found:
            raise
    if not found:
        return None
    listed = " or ".join(found)
    return (
        f"Nothing in your instructions, the conversation or the tool results gives {listed}. "
        "Use the value that they give, look it up, or say that you do not know."
    )


def _invents(state: State) -> bool:
    with suppress(Unjudged):
        return is_english(state.reply) and any(_invented(Reply(state.reply), Evidence(state)))
    return False


def _invented(reply: Reply, evidence: Evidence) -> Iterator[Value]:
    untranslated = False
    for read in _READERS:
        for value in read(reply, evidence):
            if _DENIED.match(reply.lower, value.end) or is_from_memory(value, reply, evidence):
                continue
            if evidence.has_foreign_speech or (
                value.kind not in _SAME_IN_ANY_LANGUAGE and evidence.has_foreign_records
            ):
                untranslated = True
            else:
                yield value
    if untranslated:
        raise Unjudged(Reason.UNKNOWN_LANGUAGE)
