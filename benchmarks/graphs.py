"""What review adds to a LangGraph run, and to the wait for the first text.

python benchmarks/graphs.py [overhead | first-text]
"""

import asyncio
import random
import statistics
import sys
import time
from pathlib import Path

import attrs
from langchain.agents import create_agent
from langchain_core.messages import SystemMessage, convert_to_messages
from langchain_core.runnables import Runnable
from langgraph.graph import START, MessagesState, StateGraph

from common import INSTRUCTIONS, conversation
from typesafe_review import Reviewer, default_checks, rule
from typesafe_review.adapters.langgraph import (
    ReviewMiddleware,
    ReviewState,
    gated_node,
    review_node,
)
from typesafe_review.testing import ScriptedJudge

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from support.langgraph import ScriptedModel

FIRST_TOKEN, FOUR_SENTENCES, JUDGE = 0.2, 1.4, 0.4
SENTENCES = [  # of eight words each, as in voice.py
    "Yes, dogs travel free on all our ferries.",
    "They can stay with you on the deck.",
    "Please keep them on a lead while boarding.",
    "Which port would you like to sail from?",
]
SYSTEM = SystemMessage(INSTRUCTIONS)
CLAIMS = default_checks(gated={"unsupported_claim"})
ONE_RULE = [rule("no_weather", "Forecast no weather.", gated=True, partial=True)]


class State(MessagesState, ReviewState):
    pass


def find_sailings(to: str, day: str) -> str:
    """List the sailings to a port on a day."""


def graph_of(*nodes):
    builder = StateGraph(State).add_sequence([(f"step{i}", n) for i, n in enumerate(nodes)])
    return builder.add_edge(START, "step0").compile()


class Speak(Runnable):
    """A model node with no review."""

    def __init__(self, model):
        self.model = model

    def invoke(self, state, config=None):
        return {"messages": [self.model.invoke([SYSTEM, *state["messages"]])]}

    async def ainvoke(self, state, config=None):
        return {"messages": [await self.model.ainvoke([SYSTEM, *state["messages"]])]}


def shapes(model, checks, delay=0.0):
    """For each shape, a graph without review and the same graph with it."""
    bound, tools = model.bind_tools([find_sailings]), [find_sailings]
    judge = ScriptedJudge(delay=delay)
    reviewer = Reviewer(checks, judge=judge)
    observer = Reviewer([attrs.evolve(check, gated=False) for check in checks], judge=judge)
    review = review_node(observer, instructions=SYSTEM, tools=bound.kwargs["tools"])
    return {
        "review_node": (graph_of(Speak(bound)), graph_of(Speak(bound), review)),
        "gated_node": (
            graph_of(Speak(bound)),
            graph_of(gated_node(bound, reviewer, instructions=SYSTEM)),
        ),
        "middleware": tuple(
            create_agent(model, tools, system_prompt=SYSTEM, middleware=middleware)
            for middleware in ([], [ReviewMiddleware(reviewer)])
        ),
    }


def fresh_run(rng, count):
    """A new conversation of `count` messages, and its reply, so that no cache helps."""
    row = conversation(rng, 130 * count + 400)
    return convert_to_messages([{"content": ""} | m for m in row["messages"][-count:]]), row[
        "reply"
    ]


async def added_ms(pair, model, count, rounds, blocking):
    """The median of what review adds to a run: on the clock, and in CPU time."""
    rng, added = random.Random(count), []
    for _ in range(rounds):
        messages, reply = fresh_run(rng, count)
        assert len(messages) == count
        model.replies, model.prompts, times = [reply], [], []
        for graph in pair:
            given = {"messages": messages}
            wall, cpu = time.perf_counter(), time.process_time()
            state = graph.invoke(given) if blocking else await graph.ainvoke(given)
            times.append((time.perf_counter() - wall, time.process_time() - cpu))
        assert len(model.prompts) == 2 and state["verdicts"][-1]["judge"] == "scripted"
        added.append([1000 * (reviewed - bare) for bare, reviewed in zip(*times, strict=True)])
    return map(statistics.median, zip(*added, strict=True))


async def overhead():
    print("Added to one run with an instant judge, in ms (CPU time in brackets)")
    print(f"{'':44}{'10 messages':>16}{'100':>16}{'1,000':>16}")
    model = ScriptedModel(replies=[])
    for label, checks in (("default checks", CLAIMS), ("one rule", ONE_RULE)):
        for shape, pair in shapes(model, checks).items():
            for method in ("ainvoke", "invoke"):
                cells = [
                    await added_ms(pair, model, count, rounds, method == "invoke")
                    for count, rounds in ((10, 101), (100, 21), (1000, 7))
                ]
                figures = "".join(f"{f'{wall:.1f} ({cpu:.1f})':>16}" for wall, cpu in cells)
                print(f"{f'{shape}, {method}, {label}':44}{figures}")


async def seconds_to_text(graph):
    started, first = time.perf_counter(), None
    async for chunk, _ in graph.astream(
        {"messages": ["Can I bring my dog?"]}, stream_mode="messages"
    ):
        if first is None and chunk.text:
            first = time.perf_counter() - started
    return first


async def first_text():
    print("Seconds to the first text on stream_mode='messages'")
    print(f"{'':40}{'no review':>12}{'whole draft':>13}{'by sentence':>13}{'ratio added':>13}")
    whole = [attrs.evolve(check, partial=False) for check in CLAIMS]
    per_word = (FOUR_SENTENCES - FIRST_TOKEN) / 31
    for sentences, judge in ((4, JUDGE), (1, JUDGE), (12, JUDGE), (4, 1.2)):
        reply = " ".join((SENTENCES * 3)[:sentences])
        model = ScriptedModel(replies=[reply], first_delay=FIRST_TOKEN, delay=per_word)
        for shape in ("gated_node", "middleware"):
            bare, by_sentence = shapes(model, CLAIMS, judge)[shape]
            graphs = [bare, shapes(model, whole, judge)[shape][1], by_sentence]
            rounds = [await asyncio.gather(*map(seconds_to_text, graphs)) for _ in range(3)]
            none, held, ours = map(statistics.median, zip(*rounds, strict=True))
            ratio = (ours - none) / (held - none)
            label = f"{shape}, {sentences} sentences, judge {judge}"
            print(f"{label:40}{none:12.2f}{held:13.2f}{ours:13.2f}{ratio:13.2f}")


if __name__ == "__main__":
    parts = {"overhead": overhead, "first-text": first_text}
    for name in sys.argv[1:] or parts:
        asyncio.run(parts[name]())
