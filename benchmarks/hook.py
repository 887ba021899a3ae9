"""The wall time of whole hook processes, beside a bare Python and a minimal hook on the SDK."""

import argparse
import json
import os
import shutil
import ssl
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

import trustme

from common import remote_server

SDK_HOOK = """
import json, sys
from typesafe_sdk import Noul, TypeSafeClient
event = json.load(sys.stdin)
questions = {id: Noul(instructions=f"Is the call {id}?") for id in "abcd"}
TypeSafeClient().system_one(state=event["tool_input"], questions=questions)
print("{}")
"""
COMMAND = "git diff --stat | tail -n 5 && python -m pytest -q tests > /tmp/out.txt"
SOURCE = "".join(
    f"def step_{n}(rows):\n    return [row[{n}] for row in rows]\n\n" for n in range(180)
)


def cases(folder: Path) -> dict[str, tuple[list[str], dict, dict]]:
    """Each case's command, payload and extra environment, in the order that they must run."""
    hook = [shutil.which("typesafe-review", path=sysconfig.get_path("scripts")), "hook"]
    claude = [*hook, "claude-code"]

    def event(name, tool=None, **given):
        call = {"tool_name": tool, "tool_input": given, "tool_use_id": tool}
        return {"session_id": "s", "cwd": str(folder), "hook_event_name": name, **call}

    shell = event("PreToolUse", "Bash", command=COMMAND)
    ran = event("PostToolUse", "Bash", command=COMMAND)
    edit = {"file_path": str(folder / "steps.py"), "old_string": "row[7]", "new_string": "row[-7]"}
    files = "".join(f"*** Add File: new_{n}.py\n+x = {n}\n" for n in range(10))
    patch = event("PreToolUse", "apply_patch", command=f"*** Begin Patch\n{files}*** End Patch")
    configured = {"TYPESAFE_CONFIG": str(folder / "own.toml")}
    return {
        "python -c pass": ([sys.executable, "-c", "pass"], {}, {}),
        "python -c 'import json'": ([sys.executable, "-c", "import json"], {}, {}),
        "minimal hook on typesafe-sdk": ([sys.executable, "-c", SDK_HOOK], shell, {}),
        "no review (after a read)": (claude, event("PostToolUse", "Read", file_path="a"), {}),
        "prompt": (claude, event("UserPromptSubmit") | {"prompt": "Fix step seven."}, {}),
        "command, no judge": (claude, shell, {"TYPESAFE_BASE_URL": "", "TYPESAFE_API_KEY": ""}),
        "command": (claude, shell, {}),
        "command, with a settings file": (claude, shell, configured),
        "before an edit of 10 kB": (claude, event("PreToolUse", "Edit", **edit), {}),
        "after that edit": (claude, event("PostToolUse", "Edit", **edit), {}),
        "after a command": (claude, ran, {}),
        "the same, with a settings file": (claude, ran, configured),
        "end of that turn": (claude, event("PostToolBatch"), {}),
        "patch of 10 files": ([*hook, "codex"], patch, {}),
    }


def serve_https() -> tuple[ssl.SSLContext, bytes]:
    """A server's context, and the system's roots with its own added: loading them is the cost."""
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    system = Path(ssl.get_default_verify_paths().cafile).read_bytes()
    return tls, system + authority.cert_pem.bytes()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=21)
    parser.add_argument("--https", action="store_true")
    arguments = parser.parse_args()
    tls, roots = serve_https() if arguments.https else (None, b"")
    with tempfile.TemporaryDirectory() as name, remote_server(tls=tls) as server:
        folder = Path(name)
        subprocess.run(["git", "init", "-q", folder], check=True)
        (folder / "steps.py").write_text(SOURCE)
        (folder / "own.toml").write_text('[coding]\nmode = "blocking"\n')
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": name,
            "PYTHONPYCACHEPREFIX": str(folder / "bytecode"),  # as after an install, on both sides
            "TYPESAFE_API_KEY": "dummy",
            "TYPESAFE_BASE_URL": server.url,
        }
        if roots:
            (folder / ".git" / "roots.pem").write_bytes(roots)
            environment["SSL_CERT_FILE"] = str(folder / ".git" / "roots.pem")
        times, requests = {}, {}
        for _ in range(arguments.rounds + 1):
            for case, (command, payload, extra) in cases(folder).items():
                data, count, started = json.dumps(payload), server.set(), time.perf_counter()
                options = {"input": data, "text": True, "capture_output": True, "check": True}
                subprocess.run(command, cwd=folder, env=environment | extra, **options)
                times.setdefault(case, []).append(time.perf_counter() - started)
                requests[case] = server.set() - count
    medians = {case: statistics.median(seconds[1:]) for case, seconds in times.items()}
    print(f"{'':32}requests  median ms  of the SDK's")
    for case, median in medians.items():
        ratio = median / medians["minimal hook on typesafe-sdk"]
        print(f"{case:32}{requests[case]:8}{median * 1000:11.0f}{ratio:14.2f}")


if __name__ == "__main__":
    main()
