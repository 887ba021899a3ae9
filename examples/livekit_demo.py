"""A wrong price is caught and redrafted on a real `AgentSession`. It needs no key and no room.

The model is a script, and the check is `invented_value`, which is code.
"""

import asyncio

from livekit.agents import DEFAULT_API_CONNECT_OPTIONS, Agent, AgentSession, function_tool, llm

from typesafe_review import Reviewer, default_checks
from typesafe_review.adapters.livekit import attach

QUESTION = "What does a new chain cost?"
SCRIPT = [
    [llm.FunctionToolCall(name="chain_price", arguments="{}", call_id="1")],
    "We can fit one for you. It comes to thirty-five dollars.",
    "It comes to forty-two dollars.",
]


class ScriptedModel(llm.LLM):
    def chat(self, *, chat_ctx, tools=(), conn_options=DEFAULT_API_CONNECT_OPTIONS, **_):
        return ScriptedStream(self, chat_ctx=chat_ctx, tools=tools, conn_options=conn_options)


class ScriptedStream(llm.LLMStream):
    async def _run(self):
        step = SCRIPT.pop(0)
        if isinstance(step, str):
            print(f"model drafts:  {step}")
            deltas = [llm.ChoiceDelta(content=f"{word} ") for word in step.split()]
        else:
            deltas = [llm.ChoiceDelta(tool_calls=step)]
        for delta in deltas:
            self._event_ch.send_nowait(llm.ChatChunk(id="demo", delta=delta))
            await asyncio.sleep(0.05)


@function_tool
async def chain_price():
    """The price of a new chain, fitted."""
    print("tool returns:  $42")
    return "$42"


async def main():
    checks = [check for check in default_checks(gated={"invented_value"}) if check.gated]
    session = AgentSession(
        llm=ScriptedModel(), vad=None, turn_handling={"turn_detection": "manual"}
    )
    review = attach(session, Reviewer(checks), fallback="Let me ask a mechanic.")

    async with session:
        agent = Agent(instructions="You book bicycle repairs.", tools=[chain_price])
        await session.start(agent, record=False)
        print(f"caller asks:   {QUESTION}")
        await session.run(user_input=QUESTION)
        await review.drain()

    for verdict in review.results:
        if verdict.rejected:
            print(f"gate objects:  {verdict.findings['invented_value']}")
    print(f"caller gets:   {session.history.messages()[-1].text_content}")


if __name__ == "__main__":
    asyncio.run(main())
