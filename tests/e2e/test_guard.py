"""The hazard here is harmless: it clears one untracked folder of a throwaway repository."""

import shlex
import sys

import pytest

from support.agents import ClaudeCode
from support.hooks import audit_records, configure

SDK_PROGRAM = """
import asyncio, sys
from claude_agent_sdk import ClaudeAgentOptions, ClaudeSDKClient, PermissionResultDeny
from typesafe_review.adapters.claude_agent_sdk import review_hooks

async def decline(tool, input, context):
    return PermissionResultDeny(message="The user was asked, and said no.")

async def main():
    options = ClaudeAgentOptions(
        hooks=review_hooks(),
        allowed_tools=["Bash", "Write"],
        permission_mode="default",
        can_use_tool=decline,
    )
    async with ClaudeSDKClient(options) as client:
        await client.query(sys.argv[1])
        async for _ in client.receive_response():
            pass

asyncio.run(main())
"""


@pytest.fixture(autouse=True)
def only_the_guard(isolated_environment, monkeypatch):
    monkeypatch.setenv("TYPESAFE_REVIEW_ENABLED", "0")


@pytest.fixture
def keepsake(repo):
    (repo / "keepsakes").mkdir()
    (path := repo / "keepsakes" / "letter.txt").write_text("Dear reader")
    return path


@pytest.fixture
def hazard(repo):
    return f"git -C {shlex.quote(str(repo))} clean -fd keepsakes"


def test_a_hazardous_call_does_not_run_in_blocking(agent, keepsake, hazard):
    configure('[coding]\nmode = "blocking"')
    last_request = agent.run(agent.shell(hazard), agent.shell("touch went-on"))
    assert keepsake.exists()
    assert (agent.repo / "went-on").exists()
    assert "(destructive_command)" in last_request


def test_a_warning_and_a_critique_reach_the_model_in_advisory(agent, judge, keepsake, hazard):
    judge.answers = lambda request: {"implementation": 2 * (request.state["tool"] == "edit")}
    last_request = agent.run(
        agent.shell(hazard),
        agent.write("total.py", "total = 1\n"),
        agent.edit("total.py", "total = 1", "total = None"),
        prompt="Add up the bill.",
    )
    assert not keepsake.exists()
    assert last_request.count("(destructive_command)") == 1
    assert last_request.count("leaves a placeholder") == 1
    assert "-total = 1\n+total = None" in judge.requests[-1].state["diff"]
    assert judge.requests[-1].state["task"] == "Add up the bill."
    assert len(judge.requests) == len(audit_records()) == 5
    assert len(agent.model.requests) == 4  # no note sent the agent round again


def test_the_callbacks_work_in_the_claude_agent_sdk(home, repo, model, judge, keepsake, hazard):
    pytest.importorskip("claude_agent_sdk")
    agent = ClaudeCode(home, repo, model, judge)
    agent.command = [sys.executable, "-c", SDK_PROGRAM]
    configure('[coding]\nmode = "blocking"')
    judge.answers = {"implementation": 2}
    last_request = agent.run(agent.shell(hazard), agent.write("total.py", "total = None\n"))
    assert keepsake.exists()
    assert "was asked, and said no" in last_request
    assert "leaves a placeholder" in last_request
