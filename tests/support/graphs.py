"""Real graphs around the scripted model, and the four ways to run one."""

import asyncio

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from typesafe_review import Reviewer, rule
from typesafe_review.adapters.langgraph import ReviewMiddleware, ReviewState, gated_node
from typesafe_review.testing import ScriptedJudge

ASK = {"messages": [("user", "When does the pool open?")]}
THREAD = {"configurable": {"thread_id": "1"}}
BAD, GOOD = "It opens at ZEBRA o'clock.", "I will check the times."
NOTE = "<review-note>"
RULE = "Name no animal."
MODES = ["messages", "updates", "values", "custom", "checkpoints", "tasks", "debug"]


class State(MessagesState, ReviewState):
    documents: list
    structured_response: object


def find_zebra(request):
    written = (request.state["reply"], request.state.get("reply_calls"))
    return {"animals": float("ZEBRA" in str(written))}


def zebra_reviewer(*, gated=True, partial=False, judge=None, **options):
    """Its one check triggers on a reply or a call that holds ZEBRA."""
    check = rule("animals", RULE, gated=gated, partial=partial)
    return Reviewer([check], judge=judge or ScriptedJudge(find_zebra), **options)


def node_graph(model, reviewer, *, tools=(), prompt=None, checkpointer=None, name=None, **options):
    model = model.bind_tools(tools) if tools else model
    builder, name = StateGraph(State), name or "model"
    builder.add_node(name, gated_node(model, reviewer, instructions=prompt, **options))
    builder.add_edge(START, name)
    if tools:
        builder.add_node("tools", ToolNode(tools))
        builder.add_conditional_edges(name, tools_condition)
        builder.add_edge("tools", name)
    return builder.compile(checkpointer)


def agent_graph(model, reviewer, *, tools=(), prompt=None, checkpointer=None, name=None, **options):
    return create_agent(
        model,
        tools,
        system_prompt=prompt,
        state_schema=State,
        middleware=[ReviewMiddleware(reviewer, **options)],
        checkpointer=checkpointer,
        name=name,
    )


class Blocking:
    @staticmethod
    def invoke(graph, input=ASK, config=THREAD):
        return graph.invoke(input, config)

    @staticmethod
    def stream(graph, input=ASK, each=None, **options):
        seen = []
        for item in graph.stream(input, THREAD, **options):
            seen.append(item)
            if each:
                each(item)
        return seen


class OnLoop:
    @staticmethod
    def invoke(graph, input=ASK, config=THREAD):
        return asyncio.run(graph.ainvoke(input, config))

    @staticmethod
    def stream(graph, input=ASK, each=None, **options):
        async def collect():
            seen = []
            async for item in graph.astream(input, THREAD, **options):
                seen.append(item)
                if each:
                    each(item)
            return seen

        return asyncio.run(collect())


both_shapes = pytest.mark.parametrize("build", [node_graph, agent_graph])
both_ways = pytest.mark.parametrize("run", [Blocking, OnLoop])


def watch(run, graph, input=ASK, **options):
    """The texts that a `messages` client gets from the model, and the final state."""
    items = run.stream(graph, input, stream_mode=["messages", "values"], **options)
    messages = [item[-1][0] for item in items if item[-2] == "messages"]
    texts = [str(m.text) for m in messages if isinstance(m, AIMessage) and m.text]
    return texts, [item[-1] for item in items if item[-2] == "values"][-1]


def statuses(state):
    return [verdict["status"] for verdict in state["verdicts"]]


def notes(prompt):
    return [message.text for message in prompt if NOTE in message.text]
