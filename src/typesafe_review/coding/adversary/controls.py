"""What overrules the settings: the environment, and above it `typesafe-review agent`."""

import os
from collections.abc import Iterator
from typing import Any, NamedTuple

import attrs

from ...config import ConfigError, ConfigFile
from ..events import digest
from ..root import find_root
from ..settings import CodingSettings
from ..store import Store
from .settings import AmbiguitySettings, ReviewerSettings, StopSettings

_SWITCH = dict.fromkeys(("1", "true", "on", "yes"), True)
_SWITCH |= dict.fromkeys(("0", "false", "off", "no"), False)
_NAME = "controls"


class Controls(NamedTuple):
    """The three tables as they are in force."""

    reviewer: ReviewerSettings
    ambiguity_gate: AmbiguitySettings
    stop_gate: StopSettings
    problems: tuple[str, ...]


def in_force(settings: CodingSettings, project: str, conversation: Store | None) -> Controls:
    """The file's settings, then the environment, the project's switches and the conversation's."""
    problems: list[str] = []
    tables: dict[str, Any] = {
        "reviewer": settings.reviewer,
        "ambiguity_gate": settings.ambiguity_gate,
    }
    switches = Store("projects").read(project_key(project))
    switches |= conversation.read(_NAME) if conversation else {}
    for source, key, value in (*_environment(), *(("agent", *item) for item in switches.items())):
        table, _, name = key.partition(".")
        try:
            read = ConfigFile(source, {table: {name: value}}).table(table, type(tables[table]))
            tables[table] = attrs.evolve(tables[table], **{name: getattr(read, name)})
        except ConfigError as error:
            problems.append(f"Ignored {error}")
    return Controls(tables["reviewer"], tables["ambiguity_gate"], settings.stop_gate, (*problems,))


def switch(key: str, value: object, project: str | None, conversation: Store | None) -> None:
    """Set a key such as "reviewer.role" for a project, a conversation or both. Raises OSError."""
    if project:
        with Store("projects").edit(project_key(project)) as switches:
            switches[key] = value
    if conversation:
        with conversation.edit(_NAME) as switches:
            switches[key] = value


def project_key(folder: str) -> str:
    """The same name for every folder of a repository."""
    real = os.path.realpath(folder)
    return digest(find_root(real) or real)


def _environment() -> Iterator[tuple[str, str, Any]]:
    readers: dict[str, tuple[str, Any]] = {
        "TYPESAFE_ROLE": ("reviewer.role", str),
        "TYPESAFE_REVIEW_ENABLED": ("reviewer.enabled", _SWITCH.__getitem__),
        "TYPESAFE_SUBAGENT_GUARD": ("reviewer.subagents", lambda text: not _SWITCH[text]),
        "TYPESAFE_AMBIGUITY_GATE": ("ambiguity_gate.enabled", _SWITCH.__getitem__),
        "TYPESAFE_AMBIGUITY_THRESHOLD": ("ambiguity_gate.threshold", float),
    }
    for variable, (key, read) in readers.items():
        if text := os.environ.get(variable, "").strip().lower():
            try:
                yield variable, key, read(text)
            except (KeyError, ValueError):
                yield variable, key, text
