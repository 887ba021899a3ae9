"""Why a case did not pass, as text that is fit for a terminal and a CI log."""

from collections.abc import Iterable, Sequence

from ...core.redaction import mask
from ...core.transcript import Message, ToolCall, ToolResult
from ..agents.turns import Event, Handoff, Turn

_LONGEST_LINE = 1000


def explain(problems: Iterable[str], turns: Sequence[Turn]) -> str:
    """The problems, then the conversation. Secrets are masked before anything is cut."""
    if not (problems := list(dict.fromkeys(problems))):
        return ""
    problems, rows = mask([problems, [list(map(_row, turn.transcript)) for turn in turns]])
    lines = [one_line(problem) for problem in problems]
    for number, turn in enumerate(rows, 1):
        lines += ["", f"Turn {number}", *(f"  {who:<8}{one_line(text)}" for who, text in turn)]
    return "\n".join(lines)


def one_line(text: str) -> str:
    """Text that can neither flood a terminal nor move its cursor."""
    line = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text[:_LONGEST_LINE])
    return line + "…" if len(text) > _LONGEST_LINE else line


def _row(event: Event) -> tuple[str, str]:
    match event:
        case Message(role, text):
            return "user" if role == "user" else "agent", text
        case ToolCall(name, arguments):
            return "call", f"{name} {arguments}"
        case ToolResult(name, content, _, is_error):
            return "error" if is_error else "result", f"{name} {content}"
        case Handoff(source, target):
            return "handoff", f"{source} -> {target}"
