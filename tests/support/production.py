"""Reads tests/checks/production.txt. Its first lines give the format."""

import re

from typesafe_review.core.state import State
from typesafe_review.core.transcript import Message, Tool, ToolCall, ToolResult


def read_replies(path):
    """Each reply's line number, whether it is faulty, and its state."""
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
        mark, rest = line[:1], line[2:].replace("\\n", "\n")
        if mark == "#":
            agent, conversations = {}, {"": []}
        elif mark == "P":
            agent["instructions"] = rest
        elif mark == "T":
            agent["tools"] = [Tool(*tool) for tool in re.findall(r"(\w+)\(.*?\) ([^;]+)", rest)]
        elif mark == "@":
            name, _, earlier = rest.partition(" < ")
            items = conversations[name] = list(conversations[earlier])
            documents = []
        elif mark == "d":
            documents.append(rest)
        elif mark in ("u", "a"):
            items.append(Message("user" if mark == "u" else "assistant", rest))
        elif mark == "c":
            tool, arguments, result = re.fullmatch(r"(\w+) (.*?) -> (.*)", rest, re.S).groups()
            items += [ToolCall(tool, arguments), ToolResult(tool, result)]
        elif mark in ("+", "-"):
            said, _, reply = rest.rpartition(" >> ")
            transcript = [*items, Message("user", said)] if said else items
            state = State(reply=reply, transcript=transcript, evidence=documents, **agent)
            yield number, mark == "-", state
