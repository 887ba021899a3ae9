"""The `[lint]` table of the configuration."""

import re

import attrs
from attrs.validators import and_, ge, gt, le, lt, optional

from ...config import Config, ConfigError, ConfigFile
from .rules import BUILT_IN, Rule

MAX_CONCURRENCY = 16
_CUSTOM_THRESHOLD = 0.8
_THRESHOLD = and_(ge(0.5), le(1.0))


@attrs.frozen(kw_only=True)
class RuleSettings:
    """`[lint.rules.ID]`. With a `question`, to which yes means a fault, it is a custom rule."""

    enabled: bool = True
    threshold: float | None = attrs.field(default=None, validator=optional(_THRESHOLD))
    question: str = ""
    message: str = ""


@attrs.frozen(kw_only=True)
class LintSettings:
    """`timeout` is in seconds for each function."""

    concurrency: int = attrs.field(default=6, validator=[ge(1), le(MAX_CONCURRENCY)])
    timeout: float = attrs.field(default=8.0, validator=[gt(0), lt(3600)])
    exclude: tuple[str, ...] = ()
    rules: dict[str, RuleSettings] = attrs.Factory(dict)


def read_settings(config: Config) -> tuple[LintSettings, list[Rule]]:
    """The table, with the project's keys over the user's, and the rules that are on."""
    where = " or ".join(config.paths)
    settings = ConfigFile(where, {"lint": config.settings.lint}).table("lint", LintSettings)
    rules = {rule.id: rule for rule in BUILT_IN}
    for id, given in settings.rules.items():
        question = given.question.strip()
        if (id in rules) == bool(question) or not re.fullmatch(r"[\w-]+", id):
            raise ConfigError(
                f"{where}: lint.rules.{id} must be one of {', '.join(r.id for r in BUILT_IN)}, or "
                "else a new id of letters, digits and hyphens, with a question."
            )
        rule = rules.get(id) or Rule(id, question, _CUSTOM_THRESHOLD, question)
        rules[id] = rule._replace(
            message=given.message or rule.message, threshold=given.threshold or rule.threshold
        )
        if not given.enabled:
            del rules[id]
    if not rules:
        raise ConfigError(f"{where}: every lint rule is turned off.")
    return settings, list(rules.values())
