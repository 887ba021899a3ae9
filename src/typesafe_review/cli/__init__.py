"""The command line. Each command is a module with `main(argv) -> int`, loaded only when it runs."""

import sys

COMMANDS = {
    "check": "review stored conversations or coding-agent actions",
    "ask": "send raw questions to the judge",
    "doctor": "show the judge in use and try it",
    "hook": "answer one event from a coding agent",
    "install": "add the hooks to a coding agent",
    "uninstall": "take the hooks out again",
    "lint": "ask the judge about each function in source files",
    "agent": "control the reviewer of a coding agent: on, off, role, gate, status, last, dump",
    "mcp": "serve the judge to an agent as the tool typesafe_ask",
    "calibrate": "measure checks on labelled rows, and choose thresholds",
    "serve": "run a test suite on request, over HTTP",
}


def main(argv: list[str] | None = None) -> int:
    """Run the command that the first argument names."""
    name, *rest = (sys.argv[1:] if argv is None else argv) or [""]
    if name in COMMANDS:
        command = __import__(f"{__name__}.{name}", fromlist=["main"])
        try:
            return int(command.main(rest))
        except KeyboardInterrupt:
            return 130
    if name == "--version":
        from importlib.metadata import version

        print(version("typesafe-review"))
        return 0
    commands = "".join(f"  {command:<11}{summary}\n" for command, summary in COMMANDS.items())
    usage = f"usage: typesafe-review COMMAND [--help] ...\n\n{commands}"
    if name in ("-h", "--help"):
        sys.stdout.write(usage)
        return 0
    sys.stderr.write(f"Unknown command {name!r}.\n{usage}" if name else usage)
    return 2
