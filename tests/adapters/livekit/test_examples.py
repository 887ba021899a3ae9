"""The two LiveKit examples."""

import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

from livekit import agents
from livekit.agents.llm import decisions

from support.livekit import ScriptedLLM, call, new_session, said, until

EXAMPLES = Path(__file__).parents[3] / "examples"


def test_the_demo_gives_the_caller_only_the_right_price():
    command = [sys.executable, EXAMPLES / "livekit_demo.py"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert "thirty-five" in lines[-2]
    assert lines[-1].strip().endswith("We can fit one for you. It comes to forty-two dollars.")


class Lenient(decisions.DecisionModel):
    def __init__(self, name):
        super().__init__(capabilities=decisions.DecisionCapabilities(["probability"]))

    async def _evaluate_impl(self, *, decisions: dict, **_):
        result = agents.llm.decisions.ProbabilityResult(value=0)
        return agents.llm.decisions.DecisionResponse(results=dict.fromkeys(decisions, result))


async def test_the_voice_agent_with_scripted_providers(monkeypatch):
    session = new_session(ScriptedLLM("Hello.", [call("list_prices")], "A chain is $97."))
    start, on_shutdown = session.start, []
    monkeypatch.setattr(session, "start", lambda agent, room: start(agent, record=False))
    monkeypatch.setattr(agents, "AgentSession", lambda **models: session)
    monkeypatch.setattr(agents.inference, "DecisionModel", Lenient)
    example = runpy.run_path(EXAMPLES / "livekit_agent.py")
    async with session:
        await example["answer"](
            SimpleNamespace(room=None, add_shutdown_callback=on_shutdown.append)
        )
        await until(lambda: said(session))
        await session.run(user_input="What does a chain cost?")
    await on_shutdown[0]()
    assert said(session) == ["Hello.", "I'm not sure of that. Let me ask a mechanic."]
