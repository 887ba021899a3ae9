"""Walks a command's syntax tree in the order that the shell would, following `cd`."""

from __future__ import annotations

import os.path
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import lru_cache
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

import attrs

from ...core.reasons import Reason, Unjudged
from .command import PIPE, UNKNOWN, UNKNOWN_TEXT, Command, split_options
from .interpreters import INTERPRETERS
from .syntax import Heredoc, lift_heredocs, syntax_tree
from .words import Expander, source_of
from .wrappers import inner_commands, listed_by

if TYPE_CHECKING:
    from tree_sitter import Node

MAX_CHARACTERS = 200_000
MAX_STEPS = 20_000
MAX_STAGES = 100
_TEMPORARY = "/tmp"
_SIMPLE = ("command", "declaration_command", "variable_assignment")
_STATEMENTS = (*_SIMPLE, "pipeline", "list", "redirected_statement", "subshell")


class Script(NamedTuple):
    """Every simple command. `gap` says why some part could not be read, if so."""

    commands: Sequence[Command]
    gap: Reason | None


@lru_cache(maxsize=1)  # three checks read each command
def parse(text: str, cwd: str, home: str, root: str | None) -> Script:
    """The simple commands that `text` would run."""
    walker = _Walker(cwd, home, root)
    try:
        walker.script(text.removeprefix("\ufeff").replace("\r\n", "\n").replace(UNKNOWN, ""))
    except Unjudged as error:
        walker.gap = error.reason
    except RecursionError:
        walker.gap = Reason.TOO_LARGE
    return Script(walker.commands, walker.gap)


class _Walker:
    def __init__(self, cwd: str, home: str, root: str | None) -> None:
        self.commands: list[Command] = []
        self.gap: Reason | None = None
        self._variables = {"PWD": cwd, "HOME": home, "XDG_CONFIG_HOME": f"{home}/.config"}
        self._variables |= dict.fromkeys(("TMPDIR", "TMP", "TEMP"), _TEMPORARY)
        self._expander = Expander(self._variables, self._substitute)
        self._root = root
        self._pushed: list[str] = []
        self._substituted: list[Command] = []
        self._lifted: dict[str, Heredoc] = {}
        self._fed: set[str] = set()
        self._remote = False
        self._characters = self._steps = 0

    def script(self, text: str) -> None:
        self._characters += len(text)
        if self._characters > MAX_CHARACTERS:
            raise Unjudged(Reason.TOO_LARGE)
        text = text.replace(UNKNOWN_TEXT, "${_}").replace(UNKNOWN, "$")
        tree, lifted = syntax_tree(text), []
        if tree.has_error and "<<" in text:
            known = len(self._lifted)
            tree = syntax_tree(lift_heredocs(text, self._lifted))
            lifted = list(islice(reversed(self._lifted), len(self._lifted) - known))
        if tree.has_error:
            self.gap = Reason.UNREADABLE
        # After an error the grammar guesses, and can take a heredoc's text for commands.
        for node in tree.named_children:
            if node.has_error:
                break
            self._statement(node)
        if not self._fed.issuperset(lifted):  # a `<<` within quotes was taken for a heredoc
            self.gap = Reason.UNREADABLE

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MAX_STEPS:
            raise Unjudged(Reason.TOO_LARGE)

    @contextmanager
    def _subshell(self, cwd: str = "", remote: bool = False) -> Iterator[None]:
        saved = self._variables["PWD"], self._remote
        self._variables["PWD"], self._remote = cwd or saved[0], remote or saved[1]
        yield
        self._variables["PWD"], self._remote = saved

    def _statement(
        self, node: Node, source: Command | None = None, redirects: Sequence[Node] = ()
    ) -> Command | None:
        """Walk one statement, and return the command whose output is the statement's."""
        self._spend(1)
        if node.type in _SIMPLE:
            return self._simple(node, source, redirects)
        if node.type == "redirected_statement":
            return self._redirected(node, source, redirects)
        if node.type in ("list", "pipeline"):
            # The grammar hangs the last command's redirects on the whole list.
            *parts, final = _parts(node)
            if node.type == "pipeline" and len(parts) > MAX_STAGES:
                raise Unjudged(Reason.TOO_LARGE)
            for part in parts:
                last = self._statement(part, source)
                source = last if node.type == "pipeline" else None
            return self._statement(final, source, redirects)
        if redirects:
            self._run(self._command(["{"], None, redirects))
        if node.type == "for_statement":
            self._loop(node)
            return None
        if node.type in ("subshell", "function_definition", "command_substitution"):
            with self._subshell():
                return self._children(node, source)
        return self._children(node, source)

    def _children(self, node: Node, source: Command | None = None) -> Command | None:
        last = None
        for child in node.named_children:
            last = self._statement(child, source)
        return last

    def _loop(self, node: Node) -> None:
        name, body = node.child_by_field_name("variable"), node.child_by_field_name("body")
        values = self._expander.words(node.children_by_field_name("value"))
        for value in values or [UNKNOWN_TEXT]:
            if name and body:
                self._variables[source_of(name)] = value
                self._statement(body)

    def _redirected(
        self, node: Node, source: Command | None, outer: Sequence[Node]
    ) -> Command | None:
        own = [child for child in node.named_children if child.type.endswith("_redirect")]
        if body := node.child_by_field_name("body"):
            last = self._statement(body, source, [*own, *outer])
        else:
            last = self._run(self._command([], source, [*own, *outer]))
        for redirect in own:  # the rest of a heredoc's first line is filed under the heredoc
            for rest in redirect.named_children:
                if rest.type in _STATEMENTS:
                    last = self._statement(rest, last if rest.type == "pipeline" else None)
        return last

    def _simple(self, node: Node, source: Command | None, redirects: Sequence[Node]) -> Command:
        outer, self._substituted = self._substituted, []
        nodes, own = [], []
        for child in [node] if node.type == "variable_assignment" else node.children:
            if child.type.endswith("_redirect"):
                own.append(child)
            elif child.type == "variable_assignment":
                name, _, value = self._expander.word(child).partition("=")
                if node.type != "command":
                    self._variables[name] = value
            else:
                nodes.append(child.children[0] if child.type == "command_name" else child)
            if child.type == "variable_assignment" and node.type == "declaration_command":
                nodes += child.children[:1]
        command = self._command(self._expander.words(nodes), source, [*own, *redirects])
        for substituted in self._substituted:
            substituted.sink = command
        self._substituted = outer
        return self._run(command)

    def _command(
        self, words: list[str], source: Command | None, redirects: Sequence[Node]
    ) -> Command:
        files, text = [], ""
        pending = list(redirects)
        for redirect in pending:
            if redirect.type == "heredoc_redirect":
                parts = {child.type: source_of(child) for child in redirect.named_children}
                is_quoted = parts.get("heredoc_start", "").startswith(("'", '"', "\\"))
                text = self._heredoc(Heredoc(parts.get("heredoc_body", ""), is_quoted))
                pending += redirect.children_by_field_name("redirect")
                words += self._expander.words(redirect.children_by_field_name("argument"))
            elif redirect.type == "herestring_redirect":
                text = " ".join(self._expander.words(redirect.named_children))
            elif found := self._expander.words(redirect.children_by_field_name("destination")):
                operator = next(child.type for child in redirect.children if not child.is_named)
                if found[0] in self._lifted:
                    self._fed.add(found[0])
                    text = self._heredoc(self._lifted[found[0]])
                elif not (operator.endswith("&") and found[0].strip("-").isdigit()):
                    files.append((operator, found[0]))
                words += found[1:]  # the grammar takes later arguments for destinations too
        return Command(words, self._variables["PWD"], files, text, self._remote, source=source)

    def _heredoc(self, heredoc: Heredoc) -> str:
        text, is_quoted = heredoc
        if not is_quoted and ("`" in text or "$(" in text):
            # The shell runs these substitutions. The grammar finds them all only in a string.
            self.script(': "{}"'.format(text.replace('\\"', "").replace('"', "")))
        return text

    def _substitute(self, node: Node) -> str:
        with self._subshell():
            if redirects := node.children_by_field_name("redirect"):  # $(< file)
                last: Command | None = self._run(self._command(["cat"], None, redirects))
            else:
                last = self._children(node)
        if node.type == "process_substitution":
            return PIPE
        if last is None:
            return ""
        self._substituted.append(last)
        if last.name == "mktemp":
            return f"{_TEMPORARY}/tmp.XXXXXX"
        if last.name == "pwd":
            return last.cwd
        if last.name == "git" and "--show-toplevel" in last.args and self._root:
            return self._root
        return last.text if last.name == "cat" and last.text else " ".join(listed_by(last))

    def _run(self, command: Command) -> Command:
        """Record a command and all that it wraps, and return the innermost."""
        self._spend(len(command.words))
        if command.source:
            command.source.sink = command
        inners = inner_commands(command)
        is_prefix = len(inners) == 1 and command.name not in ("find", *INTERPRETERS)
        if not is_prefix or isinstance(inners[0].code, str):
            self.commands.append(command)
            self._change_folder(command)
        if command.name.startswith(UNKNOWN):
            self.gap = Reason.UNREADABLE
        last = command
        for code, folder, remote in inners:
            cwd = UNKNOWN_TEXT if remote else command.absolute(folder)
            is_here = command.name in ("builtin", "command", "eval")  # so its `cd` lasts
            with nullcontext() if is_here else self._subshell(cwd, remote):
                if isinstance(code, str):
                    self.script(code)
                    continue
                spellings = [*command.spellings, command.words]
                inner = self._run(
                    attrs.evolve(
                        command, words=code, cwd=cwd, remote=self._remote, spellings=spellings
                    )
                )
                last = inner if is_prefix else command
        return last

    def _change_folder(self, command: Command) -> None:
        variables = self._variables
        if command.name == "popd":
            folder = self._pushed.pop() if self._pushed else command.cwd
        elif command.name in ("cd", "pushd"):
            folder = next(iter(split_options(command.args, ())[1]), variables["HOME"])
            folder = variables.get("OLDPWD", UNKNOWN_TEXT) if folder == "-" else folder
            self._pushed += [command.cwd] * (command.name == "pushd")
        else:
            return
        folder = command.absolute(folder)
        variables["OLDPWD"] = command.cwd
        variables["PWD"] = folder if UNKNOWN in folder else os.path.normpath(folder)


def _parts(node: Node) -> list[Node]:
    """The members of a list or a pipeline, which the grammar nests to the left."""
    parts: list[Node] = []
    kind = node.type
    while node.type == kind:
        node, *rest = [child for child in node.named_children if child.type != "comment"]
        parts += reversed(rest)
    return [node, *reversed(parts)]
