"""`typesafe-review uninstall HOST`: take the hooks out of a coding agent's settings."""

from ..adapters.hosts.setup import settings_path, uninstall
from .install import fail, parse


def main(argv: list[str]) -> int:
    """Exit with 0 if the hooks are gone, and with 2 if they could not be taken out."""
    host, project = parse("uninstall", "Take the hooks out of a coding agent's settings.", argv)
    path = settings_path(host, project)
    try:
        changed = uninstall(host, path)
    except (OSError, ValueError) as error:
        return fail(path, error)
    print(f"Took the hooks out of {path}." if changed else f"{path} has none of our hooks.")
    return 0
