"""The library's warnings. Few processes have any, so `logging` is imported for the first."""

from typing import Any


def warn(message: str, *args: object, extra: dict[str, Any] | None = None) -> None:
    """Log to "typesafe_review", as the caller."""
    import logging

    logging.getLogger("typesafe_review").warning(message, *args, extra=extra, stacklevel=2)
