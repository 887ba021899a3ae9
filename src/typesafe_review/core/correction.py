"""The note that corrects an agent. It reads the same as a system or as a user message."""

import json
from collections.abc import Iterable

_ESCAPES = str.maketrans({"<": "&lt;", ">": "&gt;", "&": "&amp;"})
_NEXT_TURN = (
    "If you told the user something wrong, put it right briefly in your next reply, then go on."
)
_REDRAFT = "The user has not seen that draft and its tool calls did not run. Write it again."
_CONTINUE = (
    "The user has already received the start of your reply, shown as your last message. The rest "
    "was withheld and its tool calls did not run. Go on from that point without repeating it."
)


def quote(text: str, limit: int = 120) -> str:
    """Text from a conversation, made safe to name in a correction: one quoted, inert line."""
    line = "".join(c for c in " ".join(text[: limit * 4].split()) if c.isprintable())
    if len(line) > limit or len(text) > limit * 4:
        line = line[: limit - 1] + "…"
    return json.dumps(line, ensure_ascii=False).translate(_ESCAPES)


def next_turn_note(findings: Iterable[str]) -> str:
    """For an agent whose faulty reply has reached the user."""
    return _note("your last reply", findings, _NEXT_TURN)


def redraft_note(findings: Iterable[str], withheld: str, *, continuing: bool = False) -> str:
    """For an agent whose draft was held back, whole or after its first sentences."""
    shown = f"The withheld text was {quote(withheld, 600)}\n" if withheld.strip() else ""
    return _note("your draft", findings, shown + (_CONTINUE if continuing else _REDRAFT))


def _note(subject: str, findings: Iterable[str], request: str) -> str:
    # A custom check may forget `quote`; it still cannot close the element.
    lines = "".join(f"- {text.replace('<', '&lt;')}\n" for text in dict.fromkeys(findings))
    return (
        f"<review-note>\nThis is from an automatic review of {subject}, not from the user.\n"
        f"{lines}{request} Do not mention this note.\n</review-note>"
    )
