"""`typesafe-review serve`: run a test suite on request, over HTTP."""

import argparse
import socket
from functools import partial
from pathlib import Path

from ..evals.extra import require
from ..judges.endpoint import is_loopback, setting
from .common import run


def main(argv: list[str]) -> int:
    """Serve until interrupted."""
    parser = argparse.ArgumentParser(
        prog="typesafe-review serve",
        usage="%(prog)s [--host HOST] [--port PORT] SUITE [-- PYTEST_OPTION ...]",
        description="Run a pytest suite on POST /run/pytest, and its scenarios on "
        "POST /run/scenarios. With TYPESAFE_SERVE_TOKEN set, requests must carry it as a bearer "
        "token.",
    )
    parser.add_argument("suite", metavar="SUITE", type=Path, help="a test file or folder")
    parser.add_argument("--host", default="127.0.0.1", help="beyond loopback, it needs a token")
    parser.add_argument(
        "--port", type=int, default=setting(None, "PORT") or 8080, help="default: $PORT, or 8080"
    )
    ours = argv[: argv.index("--")] if "--" in argv else argv
    return run(parser, ours, partial(_serve, argv[len(ours) + 1 :]))


def _serve(pytest_options: list[str], options: argparse.Namespace) -> int:
    require("pytest")
    from aiohttp import web

    from ..evals.server import TOKEN_VARIABLE, Runner

    token = setting(None, TOKEN_VARIABLE)
    if not options.suite.exists():
        raise ValueError(f"There is no suite at {options.suite}.")
    if token is None and not is_loopback(options.host):
        raise ValueError(f"To listen on {options.host!r}, set {TOKEN_VARIABLE}.")
    family = socket.AF_INET6 if ":" in options.host else socket.AF_INET
    try:
        listener = socket.create_server((options.host, options.port), family=family)
    except (OSError, OverflowError) as error:
        raise ValueError(f"Cannot listen on port {options.port}: {error}") from None
    host = f"[{options.host}]" if family == socket.AF_INET6 else options.host
    print(f"Serving {options.suite} at http://{host}:{listener.getsockname()[1]}", flush=True)
    runner = Runner([str(options.suite.absolute()), *pytest_options], token)
    web.run_app(
        runner.app(), sock=listener, print=None, handler_cancellation=True, shutdown_timeout=1
    )
    return 0
