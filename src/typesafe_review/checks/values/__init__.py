"""`invented_value`: the reply gives a value that is not in the evidence and does not follow."""

from ...core.check import CodeCheck
from ...core.state import State

__all__ = ["invented_value"]


def _find(state: State) -> str | None:
    # The readers compile many patterns, which a process that reviews no reply need not pay for.
    from .search import correction

    return correction(state)


invented_value: CodeCheck[State] = CodeCheck("invented_value", _find, partial=True, grounded=True)
