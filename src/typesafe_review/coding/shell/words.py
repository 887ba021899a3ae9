"""Expands the words of a parsed command, as far as that can be done without running it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING

from .command import UNKNOWN, UNKNOWN_TEXT

if TYPE_CHECKING:
    from tree_sitter import Node

_MAX_VALUE = 4096
_MAX_ALTERNATIVES = 64
_BRACES = re.compile(r"\{([^{},]*,[^{}]*)\}")
_SUBSTITUTIONS = ("command_substitution", "process_substitution")


def source_of(node: Node) -> str:
    """The text that a node was parsed from."""
    return (node.text or b"").decode(errors="replace")


class Expander:
    """Knows `variables`, and calls `substitute` for the output of a nested command."""

    def __init__(self, variables: Mapping[str, str], substitute: Callable[[Node], str]) -> None:
        self._variables = variables
        self._substitute = substitute

    def words(self, nodes: Iterable[Node]) -> list[str]:
        """The arguments that some nodes turn into."""
        words: list[str] = []
        end = -1
        for node in nodes:
            text = self.word(node)
            if node.start_byte == end and words:  # the grammar splits `$a/$b.$c` in two
                words[-1] += text
            elif node.type in ("simple_expansion", "expansion", "command_substitution"):
                words += text.split()
            elif node.type == "concatenation" and any(c.text == b"{" for c in node.children):
                words += _alternatives(text)
            else:
                words.append(text)
            end = node.end_byte
        return words

    def word(self, node: Node) -> str:
        """One word, without its quotes."""
        text = self._expand(node)
        if (text == "~" or text.startswith("~/")) and source_of(node).startswith("~"):
            return self._variable("HOME") + text[1:]
        if text[:1] == "~" and text[1:2].isalpha():  # another user's home
            return f"/home/{text[1:]}"
        return text

    def _expand(self, node: Node) -> str:
        kind = node.type
        if kind in _SUBSTITUTIONS:
            return self._substitute(node)
        if kind == "concatenation":
            return "".join(UNKNOWN if c.type == "$" else self._expand(c) for c in node.children)
        if kind == "string":
            return self._string(node)
        if kind in ("simple_expansion", "expansion"):
            return self._expansion(node)
        if kind == "variable_assignment":
            return "".join(map(self.word, node.children))
        text = source_of(node)
        if kind == "raw_string":
            return text[1:-1]
        if kind == "ansi_c_string":
            return text[2:-1].replace(r"\n", "\n")
        for child in node.named_children:  # an array or a sum can hold a command
            self._expand(child)
        return re.sub(r"\\(.)", r"\1", text) if "\\" in text else text

    def _string(self, node: Node) -> str:
        # The grammar leaves line breaks out of a string's children, so its text is sliced.
        raw, base = node.text or b"", node.start_byte
        pieces, at = [], 1
        for child in node.named_children:
            if child.type != "string_content":
                blanks = len(text := child.text or b"") - len(text.lstrip())
                pieces.append(_unescape(raw[at : child.start_byte - base + blanks]))
                pieces.append(self._expand(child))
                at = child.end_byte - base
        return "".join(pieces) + _unescape(raw[at:-1])

    def _expansion(self, node: Node) -> str:
        names = [source_of(part) for part in node.named_children[:1]]
        rest = "".join(map(self.word, node.named_children[1:]))
        operator = node.child_by_field_name("operator")
        if not names or (operator and operator.type in ("#", "+", ":+", "!")):
            return UNKNOWN_TEXT  # a length or a test shows nothing of the value
        value = self._variable(names[0])
        if operator is None or operator.type in ("?", ":?"):
            return value
        if operator.type in ("-", ":-", "=", ":="):
            return value if names[0] in self._variables or not rest.startswith("/") else rest
        return UNKNOWN_TEXT

    def _variable(self, name: str) -> str:
        value = self._variables.get(name)
        return f"{UNKNOWN}{{{name}}}" if value is None or len(value) > _MAX_VALUE else value


def _unescape(raw: bytes) -> str:
    text = raw.decode(errors="replace")
    return re.sub(r'\\([$`"\\])|\\\n', r"\1", text) if "\\" in text else text


def _alternatives(text: str) -> list[str]:
    """Brace expansion. Past the limit, braces stay as they are."""
    done: list[str] = []
    pending = [text]
    while pending:
        word = pending.pop()
        if len(done) + len(pending) < _MAX_ALTERNATIVES and (match := _BRACES.search(word)):
            choices = match[1].split(",")[:_MAX_ALTERNATIVES]
            pending += [word[: match.start()] + c + word[match.end() :] for c in choices[::-1]]
        else:
            done.append(word)
    return done
