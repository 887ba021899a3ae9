"""Gets a syntax tree from tree-sitter-bash, round the grammar's weak spots."""

from __future__ import annotations

import re
import time
from collections import deque
from typing import TYPE_CHECKING, NamedTuple

from ...core.reasons import Reason, Unjudged

if TYPE_CHECKING:
    from tree_sitter import Node

# The grammar takes quadratic time over some broken input, and holds the interpreter meanwhile.
_MAX_PIPES = 4000
_MAX_SECONDS = 0.25
_ALWAYS_QUICK = 2000
_OPENER = r"""(?<!<)<<-?[ \t]*(['"\\]?)(\w+)(?:\1|(?!['"]))"""


class Heredoc(NamedTuple):
    """A heredoc's text. Unless its delimiter is quoted, the shell expands it."""

    text: str
    is_quoted: bool


def syntax_tree(text: str) -> Node:
    """Raises `Unjudged` if there is no parser, or if parsing would take long."""
    try:
        import tree_sitter
        import tree_sitter_bash
    except ImportError:
        raise Unjudged(Reason.UNKNOWN_LANGUAGE) from None
    parser = tree_sitter.Parser(tree_sitter.Language(tree_sitter_bash.language()))
    source = text.encode(errors="replace")
    if text.count("|") > _MAX_PIPES:
        raise Unjudged(Reason.TOO_LARGE)
    if len(source) > _ALWAYS_QUICK:  # a trial run, whose input ends when its time is up
        end = time.thread_time() + _MAX_SECONDS
        parser.parse(lambda at, _: source[at : at + 256] if time.thread_time() < end else b"")
        if time.thread_time() >= end:
            raise Unjudged(Reason.TOO_LARGE)
    return parser.parse(source).root_node


def lift_heredocs(text: str, heredocs: dict[str, Heredoc]) -> str:
    """Move each heredoc into `heredocs`, and leave a redirect from its name there.

    The grammar rejects much that may follow `<<END` on its line, such as `2>&1 | tail` or `; ls`.
    """
    unclosed: deque[tuple[str, re.Match[str]]] = deque()

    def redirect(opener: re.Match[str]) -> str:
        name = f"/dev/heredoc/{len(heredocs) + len(unclosed)}"
        unclosed.append((name, opener))
        return f"<{name} "

    code, body = [], list[str]()
    for line in text.split("\n"):
        if not unclosed:
            code.append(re.sub(_OPENER, redirect, line))
        elif line.lstrip("\t") == unclosed[0][1][2]:
            name, opener = unclosed.popleft()
            heredocs[name], body = Heredoc("\n".join(body), bool(opener[1])), []
        else:
            body.append(line)
    return text if unclosed else "\n".join(code)
