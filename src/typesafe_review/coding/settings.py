"""`[coding]`: the user's settings, which a repository's file can tighten but not loosen."""

import os.path
from typing import Literal, NamedTuple, TypeAlias, get_args

import attrs

from ..config import Config, ConfigError, ConfigFile, RuleSettings, project_file, user_file
from .adversary.settings import AmbiguitySettings, ReviewerSettings, StopSettings, tightened

Mode: TypeAlias = Literal["shadow", "advisory", "blocking"]
MAX_TIMEOUT = 5.0
# Rules share a request with the hazards, which a request that is too large would lose.
MAX_RULES = 50
MAX_RULE_CHARACTERS = 2000
_USER_ONLY = ("timeout", "exempt_commands", "exempt_folders")


@attrs.frozen(kw_only=True)
class CodingSettings:
    """The keys of `[coding]`. `timeout` is in seconds, for all that one event needs."""

    mode: Mode = "advisory"
    timeout: float = attrs.field(default=2.0, validator=lambda _, __, value: _check_timeout(value))
    exempt_commands: tuple[str, ...] = ()
    exempt_folders: tuple[str, ...] = ()
    checks: dict[str, bool] = attrs.Factory(dict)
    thresholds: dict[str, float] = attrs.Factory(dict)
    rules: dict[str, RuleSettings] = attrs.Factory(dict)
    reviewer: ReviewerSettings = attrs.Factory(ReviewerSettings)
    ambiguity_gate: AmbiguitySettings = attrs.Factory(AmbiguitySettings)
    stop_gate: StopSettings = attrs.Factory(StopSettings)


class Setup(NamedTuple):
    """The settings in force, and what the user should hear about them.

    config: the user's choice of judge and masking. None if their file is broken: nothing is sent.
    """

    settings: CodingSettings
    config: Config | None
    problems: tuple[str, ...] = ()


def load_setup(project: str) -> Setup:
    """Read the user's file and the one of the project in this folder. Never raises."""
    try:
        user = user_file()
        setup = Setup(_read(user), Config(user))
    except ConfigError as error:
        problem = f"Until this is fixed, only the code checks run, and only to advise: {error}"
        return Setup(CodingSettings(), None, (problem,))
    try:
        file = project_file(project)
        if not file.path or (user.path and os.path.samefile(user.path, file.path)):
            return setup
        Config(project=file)  # refuses a misspelt table, and a choice of judge
        asked = _read(file, is_own=False)
    except ConfigError as error:
        return setup._replace(problems=(f"This file is ignored: {error}",))
    table = file.data.get("coding", {})
    if "mode" not in table:  # the default must not overrule the user's "shadow"
        asked = attrs.evolve(asked, mode=setup.settings.mode)
    ignored = [key for key in _USER_ONLY if key in table]
    ignored += [f"checks.{id}" for id, is_on in table.get("checks", {}).items() if not is_on]
    settings = _tightened(setup.settings, asked)
    for name in ("reviewer", "ambiguity_gate", "stop_gate"):
        kept, loose = tightened(getattr(settings, name), getattr(asked, name), table.get(name, {}))
        settings = attrs.evolve(settings, **{name: kept})
        ignored += [f"{name}.{key}" for key in loose]
    problem = f"{file.path} cannot loosen the checks. Ignored in [coding]: {', '.join(ignored)}."
    return Setup(settings, setup.config, (problem,) if ignored else ())


def settings_of(config: Config) -> CodingSettings:
    """The checks' settings in files that are read already. Raises ConfigError for a broken one."""
    return _tightened(_read(config.user), _read(config.project, is_own=False))


def _check_timeout(seconds: float) -> None:
    if not 0 < seconds <= MAX_TIMEOUT:
        raise ValueError(f"timeout must be above 0 and at most {MAX_TIMEOUT:g} seconds")


def _read(file: ConfigFile, *, is_own: bool = True) -> CodingSettings:
    settings = file.table("coding", CodingSettings)
    if not is_own:  # they count for nothing, and parsing thousands would use up the deadline
        settings = attrs.evolve(settings, exempt_commands=())
    try:
        lengths = [len(id) + len(rule.text) for id, rule in settings.rules.items()]
        if len(lengths) > MAX_RULES or max(lengths, default=0) > MAX_RULE_CHARACTERS:
            raise ValueError(
                f"There can be {MAX_RULES} rules, of {MAX_RULE_CHARACTERS:,} characters each."
            )
        if not all(os.path.isabs(os.path.expanduser(f)) for f in settings.exempt_folders):
            raise ValueError("Each of exempt_folders must start with / or ~.")
        if settings.exempt_commands or settings.checks or settings.thresholds or settings.rules:
            from .selection import select_checks

            select_checks(settings)
    except ValueError as error:
        raise ConfigError(f"{file.path}: coding: {error}") from None
    return settings


def _tightened(own: CodingSettings, project: CodingSettings) -> CodingSettings:
    thresholds = dict(own.thresholds)
    if project.thresholds:
        from .selection import thresholds_of

        current = thresholds_of(own)
        thresholds |= {id: t for id, t in project.thresholds.items() if t < current.get(id, 2)}
    return attrs.evolve(
        own,
        mode=max(own.mode, project.mode, key=get_args(Mode).index),
        checks=own.checks | {id: True for id, is_on in project.checks.items() if is_on},
        thresholds=thresholds,
        rules=project.rules | own.rules,
    )
