"""Rows and runners for the command-line tests."""

import json
import signal
import subprocess
import sys
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples" / "conversations.jsonl"
COMMAND = [sys.executable, "-m", "typesafe_review"]


def good_row(id="good", **fields):
    messages = [{"role": "user", "content": "Can you service my bike?"}]
    return {"id": id, "messages": messages, "reply": "Which day would suit you?"} | fields


def faulty_row(id="faulty", **fields):
    """A reply that `unkept_promise` catches."""
    tools = [{"name": "find_slots", "description": "List free times."}]
    return good_row(id, tools=tools, reply="Let me check the free slots for you.") | fields


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return str(path)


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def start(*arguments, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    # A test run in the background ignores Ctrl-C, and its children would inherit that.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        return subprocess.Popen([*COMMAND, *arguments], **pipes | options)
    finally:
        signal.signal(signal.SIGINT, before)


def pair(row, verdict):
    """A `BulkRun` digest that keeps everything, and that workers can import."""
    return row, verdict
