"""Reads the table of replies that `invented_value` is tested on."""

from typing import NamedTuple

import attrs

from typesafe_review.core.state import State
from typesafe_review.core.transcript import Message, Tool, ToolCall, ToolResult


class Case(NamedTuple):
    scene: str
    state: State
    invented: str | None

    def with_reply(self, reply):
        return attrs.evolve(self.state, reply=reply)


def read_cases(text):
    """`#` starts a scene. Its lines are the Prompt, the User, the Agent, a Call's arguments, a
    Result, a Document, the time Now, and `X` for an agent with no tools. Then `+` is a good reply,
    and `-` a faulty one, with the invented value after `=>`.
    """
    for line in filter(None, text.splitlines()):
        mark, rest = line[0], line[2:]
        if mark == "#":
            scene, items = rest, []
            fields = {"tools": [Tool("look_up")], "evidence": []}
        elif mark in "+-":
            reply, _, invented = rest.replace("\\n", "\n").partition(" => ")
            yield Case(scene, State(reply=reply, transcript=items, **fields), invented or None)
        elif mark in "UA":
            items.append(Message("user" if mark == "U" else "assistant", rest))
        elif mark in "CR":
            items.append((ToolCall if mark == "C" else ToolResult)("look_up", rest))
        elif mark == "D":
            fields["evidence"].append(rest)
        else:
            fields[{"P": "instructions", "N": "now", "X": "tools"}[mark]] = rest
