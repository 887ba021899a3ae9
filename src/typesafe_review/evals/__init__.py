"""Test an agent before it ships, and tune the checks on your own data."""

# Names load on first use: pytest imports this package in every run, for the plugin, and the `check`
# command reads rows with the base install.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..judges.chat_model import ChatModel as ChatModel
    from .dashboard import upload as upload
    from .fixture import NotJudged as NotJudged
    from .fixture import Review as Review
    from .generation import GenerationError as GenerationError
    from .generation import generate_scenarios as generate_scenarios
    from .report.cases import write_report as write_report
    from .results import CaseResult as CaseResult
    from .results import Judgement as Judgement
    from .results import Summary as Summary
    from .results import summarize as summarize
    from .running import run_scenario as run_scenario
    from .running import run_scenarios as run_scenarios
    from .scenarios import Scenario as Scenario
    from .scenarios import load_scenarios as load_scenarios
    from .scenarios import save_scenarios as save_scenarios
    from .spec import AgentSpec as AgentSpec
    from .turns import Handoff as Handoff
    from .turns import Turn as Turn

_MODULES = {
    "..judges.chat_model": ["ChatModel"],
    ".dashboard": ["upload"],
    ".fixture": ["NotJudged", "Review"],
    ".generation": ["GenerationError", "generate_scenarios"],
    ".report.cases": ["write_report"],
    ".results": ["CaseResult", "Judgement", "Summary", "summarize"],
    ".running": ["run_scenario", "run_scenarios"],
    ".scenarios": ["Scenario", "load_scenarios", "save_scenarios"],
    ".spec": ["AgentSpec"],
    ".turns": ["Handoff", "Turn"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}

if not TYPE_CHECKING:
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> object:
        from importlib import import_module

        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_HOMES[name], __name__), name)

    def __dir__() -> list[str]:
        return __all__
