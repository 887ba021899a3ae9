"""Reviews what an AI agent says and does, and corrects it.

PYTEST_DONT_REWRITE, or pytest warns whenever this package is imported before its plugin.
"""

# Names load on first use, since a coding agent's hook starts a process for every event. For the
# same reason `typing` is not imported.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from .checks.defaults import default_checks as default_checks
    from .checks.judged import rule as rule
    from .config import ConfigError as ConfigError
    from .config import load_config as load_config
    from .core.answers import Answers as Answers
    from .core.answers import ChoiceAnswer as ChoiceAnswer
    from .core.answers import NoulAnswer as NoulAnswer
    from .core.answers import ScoreAnswer as ScoreAnswer
    from .core.check import Check as Check
    from .core.check import CodeCheck as CodeCheck
    from .core.check import JudgedCheck as JudgedCheck
    from .core.correction import quote as quote
    from .core.gate import ReplyRejected as ReplyRejected
    from .core.questions import Choice as Choice
    from .core.questions import Noul as Noul
    from .core.questions import Score as Score
    from .core.reasons import Reason as Reason
    from .core.reasons import Unjudged as Unjudged
    from .core.state import State as State
    from .core.transcript import Message as Message
    from .core.transcript import Tool as Tool
    from .core.transcript import ToolCall as ToolCall
    from .core.transcript import ToolResult as ToolResult
    from .core.verdict import Outcome as Outcome
    from .core.verdict import Verdict as Verdict
    from .judges.base import Judge as Judge
    from .judges.base import JudgeError as JudgeError
    from .judges.chat import ChatJudge as ChatJudge
    from .judges.system_one import SystemOneJudge as SystemOneJudge
    from .reviewer import Reviewer as Reviewer

_MODULES = {
    "checks.defaults": ["default_checks"],
    "checks.judged": ["rule"],
    "config": ["ConfigError", "load_config"],
    "core.answers": ["Answers", "ChoiceAnswer", "NoulAnswer", "ScoreAnswer"],
    "core.check": ["Check", "CodeCheck", "JudgedCheck"],
    "core.correction": ["quote"],
    "core.gate": ["ReplyRejected"],
    "core.questions": ["Choice", "Noul", "Score"],
    "core.reasons": ["Reason", "Unjudged"],
    "core.state": ["State"],
    "core.transcript": ["Message", "Tool", "ToolCall", "ToolResult"],
    "core.verdict": ["Outcome", "Verdict"],
    "judges.base": ["Judge", "JudgeError"],
    "judges.chat": ["ChatJudge"],
    "judges.system_one": ["SystemOneJudge"],
    "reviewer": ["Reviewer"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}

if not TYPE_CHECKING:
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        value = globals()[name] = getattr(
            __import__(_HOMES[name], globals(), None, [name], 1), name
        )
        return value

    def __dir__() -> list[str]:
        return __all__
