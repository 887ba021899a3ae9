"""The one message for a missing `evals` extra."""

from importlib.util import find_spec


def require(*modules: str) -> None:
    """Raises ModuleNotFoundError, saying what to install."""
    if missing := [module for module in modules if find_spec(module) is None]:
        raise ModuleNotFoundError(
            f'{missing[0]} is missing. This needs the evals extra: pip install ".[evals]"'
        )
