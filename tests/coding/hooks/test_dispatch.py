"""What any handler can rely on: delivery, the deadline, the circuit and the store."""

import json
import os
import stat
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.hooks import (
    HAZARD,
    TOKEN,
    Claude,
    audit_records,
    configure,
    note,
    run_hook,
    stored_files,
    stored_text,
)
from typesafe_review.coding import audit, dispatch, guard
from typesafe_review.coding.events import Decision, Note, Response, Timing, combine
from typesafe_review.coding.store import KEEP_SECONDS, Store, state_folder
from typesafe_review.judges import health
from typesafe_review.testing import FakeServer

GO_ON = Response(Decision.CONTINUE, "The tests did not run.")


@pytest.fixture
def also(monkeypatch):
    """Put a second handler, for one kind of event, beside the guard."""

    def add(kind, handle):
        handler = SimpleNamespace(wants=lambda event: event.kind == kind, handle=handle)
        monkeypatch.setattr(dispatch, "HANDLERS", (guard, handler))

    return add


def test_a_note_at_a_stop_waits_for_the_next_prompt(claude, also):
    also("stop", lambda session: Response(notes=(Note(f"Look at {TOKEN}."),)))
    assert claude.send("Stop") == {}
    assert TOKEN not in stored_text()
    assert note(claude.prompt("Next.")).startswith("Look at")
    assert claude.prompt("And next.") == {}


def test_a_quiet_note_waits_for_the_next_prompt(claude, also):
    also("turn_end", lambda session: Response(notes=(Note("A nit.", Timing.QUIET),)))
    assert claude.send("PostToolBatch") == {}
    assert claude.send("PostToolUse", tool_name="Read") == {}
    assert note(claude.prompt("Next.")) == "A nit."


def test_we_count_continuations_and_do_not_take_one_for_a_task(claude, also, judge):
    also("stop", lambda session: GO_ON)
    claude.prompt("Fix it.")
    for _ in range(2):
        assert claude.send("Stop") == {"decision": "block", "reason": GO_ON.reason}
        claude.prompt(GO_ON.reason)
    assert claude.send("Stop") == {}
    claude.bash("ls")
    assert judge.requests[0].state["task"] == "Fix it."
    claude.prompt("Another task.")
    assert claude.send("Stop")["decision"] == "block"


@pytest.mark.parametrize("fields", [{"stop_hook_active": True}, {"background_tasks": [{"id": 1}]}])
def test_a_repeated_stop_or_a_wait_is_left_alone(claude, also, fields):
    also("stop", lambda session: GO_ON)
    assert claude.send("Stop", **fields) == {}


def test_what_cannot_be_counted_does_not_continue(claude, also, home, monkeypatch):
    also("stop", lambda session: GO_ON)
    (home / "file").touch()
    monkeypatch.setenv("XDG_STATE_HOME", str(home / "file"))
    assert claude.send("Stop") == {}


@pytest.mark.parametrize("decision", Decision)
def test_no_decision_can_erase_a_prompt(claude, also, decision):
    also("prompt", lambda session: Response(decision, "No."))
    assert claude.prompt("Go.") == {}


def test_a_handler_that_raises_or_hangs_leaves_the_others_their_say(claude, also):
    configure("[coding]\ntimeout = 0.5")
    released = threading.Event()
    for handle in (lambda session: 1 / 0, lambda session: released.wait()):
        also("before_tool", handle)
        assert "destructive_command" in note(claude.bash(HAZARD))
    released.set()


@given(st.lists(st.sampled_from([None, *Decision])))
def test_a_refusal_outweighs_every_other_response(decisions):
    combined = combine(Response(decision, str(decision)) for decision in decisions)
    assert (combined.decision is Decision.DENY) == (Decision.DENY in decisions)
    assert set(combined.reason.split()) <= {str(combined.decision)}


def test_an_outage_opens_one_circuit_per_endpoint_for_all_conversations(repo, judge, monkeypatch):
    monkeypatch.setattr(health, "COOLDOWN_SECONDS", 600)
    judge.fault = "server_error"
    for number in range(3):
        Claude(repo, f"s{number}").bash("ls")
    sent, fresh = len(judge.requests), Claude(repo, "fresh")
    assert "destructive_command" in note(fresh.bash(HAZARD))
    assert len(judge.requests) == sent
    assert audit_records()[-1]["outcomes"]["destructive"]["reason"] == "circuit_open"

    with FakeServer() as other, monkeypatch.context() as patch:
        patch.setenv("TYPESAFE_BASE_URL", other.url)
        fresh.bash("ls")
        assert len(other.requests) == 1

    judge.fault = None
    monkeypatch.setattr(health, "COOLDOWN_SECONDS", 0)
    fresh.bash("ls")
    monkeypatch.setattr(health, "COOLDOWN_SECONDS", 600)
    fresh.bash("ls")
    assert [record["status"] for record in audit_records()[-2:]] == ["clean", "clean"]


def test_the_firewall_does_not_open_the_circuit(claude, judge):
    judge.fault = "firewall"
    for _ in range(5):
        claude.bash("ls")
    assert len(judge.requests) == 5


def test_eight_events_at_once_lose_no_state(repo, judge):
    configure("[coding]\ntimeout = 5")
    judge.answers = {"credentials": 1, "style": 2}

    def event(name, number):
        given = {"file_path": f"{number}.py", "content": f"x = {number}\n"}
        call = {"tool_name": "write_file", "tool_input": given}
        payload = {"session_id": "s", "cwd": str(repo), "hook_event_name": name, **call}
        reply = run_hook("gemini", stdin=payload)
        (repo / given["file_path"]).write_text(given["content"])
        return note(reply)

    with ThreadPoolExecutor(8) as pool:
        assert not any(pool.map(event, ["BeforeTool"] * 8, range(8)))
        notes = list(pool.map(event, ["AfterTool"] * 8, range(8)))
    assert [(n.count("(credentials)"), n.count("(style)")) for n in notes] == [(1, 1)] * 8
    assert len(audit_records()) == 16


def test_edits_of_a_store_take_turns():
    def count(_):
        with Store("counter").edit("n") as data:
            before = data.get("n", 0)
            time.sleep(0.001)
            data["n"] = before + 1

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(count, range(24)))
    assert Store("counter").read("n") == {"n": 24}


def test_state_is_private_versioned_and_gone_when_the_session_ends(claude, judge):
    claude.prompt("Go.")
    claude.send("PreToolUse", **claude.write_call("a.py", "x"))
    assert stat.S_IMODE(os.stat(state_folder()).st_mode) == 0o700
    for path in stored_files():
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
        assert path.name == "lock" or json.loads(path.read_text())["version"] == 1
    assert claude.send("SessionEnd") == {}
    assert {path.parent.name for path in stored_files()} == {"audit"}


def test_an_abandoned_conversation_is_removed(repo):
    for name in ("old", "recent"):
        Claude(repo, name).prompt("Go.")
    old = Path(Store.of_conversation("claude-code", "old").folder)
    os.utime(old, (0, time.time() - KEEP_SECONDS - 1))
    Claude(repo, "new").prompt("Go.")
    assert sorted(os.listdir(old.parent)) == ["claude-code-new", "claude-code-recent"]


@pytest.mark.parametrize("content", ["", "{", "[]", '{"version": 99, "data": {"task": 1}}'])
def test_damaged_state_or_that_of_another_version_is_started_afresh(claude, judge, content):
    claude.prompt("Go.")
    claude.bash(HAZARD)
    for path in stored_files():
        if path.suffix == ".json":
            path.write_text(content)
    assert "destructive_command" in note(claude.bash(HAZARD))
    assert judge.requests[-1].state["task"] == ""


@pytest.mark.parametrize("id", ["../../../escape", "", "a" * 500, "\0", "\ud800"])
def test_a_conversations_id_is_never_a_path(repo, id):
    Claude(repo, id).prompt("Go.")
    assert {path.parent.parent.name for path in stored_files()} == {"conversations"}


def test_a_stuck_audit_log_does_not_cost_the_findings(claude, monkeypatch):
    configure("[coding]\ntimeout = 0.5")
    monkeypatch.setattr(dispatch, "GRACE_SECONDS", 30)
    released = threading.Event()
    monkeypatch.setattr(audit, "record", lambda *args: released.wait())
    assert "destructive_command" in note(claude.bash(HAZARD))
    released.set()


def test_the_audit_log_is_bounded(claude, monkeypatch):
    monkeypatch.setattr(audit, "MAX_BYTES", 2000)
    for _ in range(12):
        claude.bash("ls")
    assert sum(path.stat().st_size for path in stored_files()) < 6000
