"""A voice agent that says no price, time or booking that it cannot back up.

Set LIVEKIT_URL, LIVEKIT_API_KEY and LIVEKIT_API_SECRET, then talk to it in the terminal:

    python examples/livekit_agent.py console

Speech, the model and the judge all go through LiveKit Inference.
"""

import logging

from livekit.agents import (
    Agent,
    AgentServer,
    AgentSession,
    JobContext,
    cli,
    function_tool,
    inference,
)

from typesafe_review import Reviewer, Verdict, default_checks, rule
from typesafe_review.adapters.livekit import DecisionJudge, attach

PRICES = {"chain": 42, "puncture": 15, "brakes": 68}
CHECKS = [
    *default_checks(gated={"unsupported_claim", "invented_value", "unbacked_action"}),
    rule("no_rivals", "Do not recommend another repair shop."),
]

logger = logging.getLogger("workshop")
server = AgentServer()


class Workshop(Agent):
    def __init__(self):
        super().__init__(instructions="You answer the phone at a bicycle workshop. Be brief.")

    async def on_enter(self):
        self.session.generate_reply(instructions="Greet the caller and offer help.")

    @function_tool
    async def list_prices(self):
        """The price of each repair, in dollars."""
        return PRICES


def log(verdict: Verdict):
    logger.info("review: %s %s", verdict.status, ", ".join(verdict.triggered))


@server.rtc_session()
async def answer(ctx: JobContext):
    judge = DecisionJudge(inference.DecisionModel("typesafe/jev"))
    reviewer = Reviewer(CHECKS, judge=judge, on_verdict=log)
    ctx.add_shutdown_callback(reviewer.aclose)

    session = AgentSession(stt="deepgram/nova-3", llm="openai/gpt-4.1-mini", tts="cartesia/sonic-3")
    attach(session, reviewer, fallback="I'm not sure of that. Let me ask a mechanic.")
    await session.start(Workshop(), room=ctx.room)


if __name__ == "__main__":
    cli.run_app(server)
