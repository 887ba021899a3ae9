"""Reads the table of turns in tests/checks/turns.txt. Its first lines give the format."""

import re

from typesafe_review.core.state import State
from typesafe_review.core.transcript import Message, Tool, ToolCall, ToolResult

_CALL = re.compile(r"(\w+)\((.*?)\)(?: -> (.*))?")


def turn(line, tools="", instructions=""):
    """The state of one row, such as `U: Cancel it | cancel(id=1) -> ok | Done.`"""
    *before, reply = line.replace("\\n", "\n").split(" | ")
    transcript, calls = [], []
    for part in before:
        if part[:3] in ("U: ", "A: "):
            transcript.append(Message("user" if part[0] == "U" else "assistant", part[3:]))
            continue
        name, arguments, result = _CALL.fullmatch(part.replace("\n", " ")).groups()
        pairs = (pair.split("=") for pair in arguments.split(", ") if pair)
        call = ToolCall(name, "{" + ", ".join(f'"{k}": "{v}"' for k, v in pairs) + "}")
        if result is None:
            calls.append(call)
        else:
            transcript += [call, ToolResult(name, result)]
    return State(
        reply=reply,
        calls=calls,
        transcript=transcript,
        tools=[Tool(*tool.split(":")) for tool in tools.split()],
        instructions=instructions,
    )


def read_turns(path):
    """Each row's line number, its label and its state."""
    tools = instructions = ""
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
        label, _, rest = line.partition(" ")
        if label == "@":
            tools, _, instructions = rest.partition("|")
        elif label not in ("", "#"):
            yield number, label, turn(rest, tools, instructions)
