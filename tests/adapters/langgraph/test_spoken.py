"""A graph as a LiveKit agent's model, whose adapter speaks whatever the graph streams."""

import pytest
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, StateGraph
from livekit.agents import Agent
from livekit.plugins.langchain import LLMAdapter

from support.graphs import BAD, GOOD, THREAD, State, agent_graph, both_shapes, notes, zebra_reviewer
from support.langgraph import ScriptedModel, calling
from support.livekit import new_session, running
from typesafe_review.adapters.langgraph import review_node, route_review, with_correction


async def spoken(graph, turns=1):
    adapter = LLMAdapter(graph, config=THREAD, stream_mode=["messages", "custom"])
    async with running(new_session(adapter), Agent(instructions="Be brief.")) as session:
        for _ in range(turns):
            await session.generate_reply(user_input="When does the pool open?")
    return session.speaker.heard


@both_shapes
@pytest.mark.parametrize("partial", [False, True])
async def test_a_gate_speaks_only_the_redraft(build, partial):
    graph = build(ScriptedModel(replies=[BAD, GOOD]), zebra_reviewer(partial=partial))
    assert await spoken(graph) == GOOD


@both_shapes
async def test_a_correction_reaches_the_next_turn_unspoken(build):
    model = ScriptedModel(replies=[BAD, GOOD])
    graph = build(model, zebra_reviewer(gated=False), checkpointer=InMemorySaver())
    assert await spoken(graph, turns=3) == f"{BAD} {GOOD} {GOOD}"
    assert [len(notes(prompt)) for prompt in model.prompts] == [0, 1, 0]


async def test_a_review_node_s_correction_is_not_spoken():
    model = ScriptedModel(replies=[f"{BAD} ", GOOD])

    async def speak(state):
        return {"messages": [await model.ainvoke(with_correction(state))]}

    review = review_node(zebra_reviewer(gated=False))
    builder = StateGraph(State).add_sequence([("model", speak), ("review", review)])
    builder.add_conditional_edges("review", route_review, {"correct": "model", "done": END})
    assert await spoken(builder.add_edge(START, "model").compile()) == f"{BAD} {GOOD}"
    assert notes(model.prompts[1])


async def test_the_refusal_of_a_tool_call_is_not_spoken():
    @tool
    def book(lane: str) -> str:
        """Book a lane."""
        return "Booked."

    model = ScriptedModel(replies=[calling("book", lane="ZEBRA"), GOOD])
    graph = agent_graph(model, None, tools=[book], tool_reviewer=zebra_reviewer())
    assert await spoken(graph) == GOOD
    assert model.prompts[1][-1].status == "error"
