"""Review of a tool call just before it runs."""

import itertools
from dataclasses import replace

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware, HumanInTheLoopMiddleware, ToolCallRequest
from langchain.tools import ToolRuntime, tool
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt

from support.graphs import GOOD, RULE, both_ways, find_zebra, statuses, zebra_reviewer
from support.langgraph import ScriptedModel, calling
from typesafe_review.adapters.langgraph import ReviewMiddleware
from typesafe_review.testing import ScriptedJudge

pytestmark = both_ways
either_order = pytest.mark.parametrize("order", [1, -1], ids=["ours last", "ours first"])
APPROVE = Command(resume={"type": "approve"})


class Rewrite(AgentMiddleware):
    """Changes each call's lane, and reads its result as a `ToolMessage`."""

    def __init__(self, lanes, change=lambda request, **new: request.override(**new)):
        self.lanes = iter(lanes)
        self.change = change

    def _changed(self, request):
        call = {**request.tool_call, "args": {"lane": next(self.lanes)}}
        return self.change(request, tool_call=call)

    def wrap_tool_call(self, request, handler):
        return handler(self._changed(request)).model_copy()

    async def awrap_tool_call(self, request, handler):
        return (await handler(self._changed(request))).model_copy()


class Pool:
    """An agent whose model books `lanes` in one step. `booked` keeps what really ran."""

    def __init__(self, *lanes, others=(), order=1, effect=lambda runtime: "Booked.", **options):
        self.booked = []
        self.judge = ScriptedJudge(find_zebra)

        @tool
        def book(lane: str, runtime: ToolRuntime):
            """Book a lane."""
            result = effect(runtime)
            self.booked.append(lane)
            return result

        calls = [calling("book", lane=lane).tool_calls[0] for lane in lanes]
        review = ReviewMiddleware(tool_reviewer=zebra_reviewer(judge=self.judge), **options)
        self.agent = create_agent(
            ScriptedModel(replies=[AIMessage("", tool_calls=calls), GOOD]),
            [book],
            middleware=[*others, review][::order],
            checkpointer=InMemorySaver(),
        )


def test_a_faulty_call_gets_an_error_and_its_neighbour_runs(run):
    pool = Pool("ZEBRA", "2")
    state = run.invoke(pool.agent)
    refusal, result = state["messages"][2:4]
    assert pool.booked == ["2"]
    assert (refusal.status, result.status) == ("error", "success")
    assert RULE in refusal.content
    assert [(v["tool_call_id"], v["rejected"]) for v in state["verdicts"]] == [
        (refusal.tool_call_id, True),
        (result.tool_call_id, False),
    ]


def test_a_refusal_is_streamed_once(run):
    streamed = run.stream(Pool("ZEBRA").agent, stream_mode="messages")
    assert [RULE in message.text for message, _ in streamed if message.type == "tool"] == [True]


@either_order
@pytest.mark.parametrize(("lane", "booked"), [("ZEBRA", []), ("3", ["3"])])
@pytest.mark.parametrize(
    "change",
    [
        lambda request, **new: request.override(**new),
        replace,
        lambda request, **new: ToolCallRequest(**vars(request) | new),
    ],
    ids=["override", "replace", "a new request"],
)
def test_the_call_is_reviewed_as_other_middleware_changed_it(run, order, lane, booked, change):
    pool = Pool("2", others=[Rewrite([lane], change)], order=order)
    state = run.invoke(pool.agent)
    assert pool.booked == booked
    assert statuses(state)[-1] == ("clean" if booked else "triggered")


def test_a_call_that_later_middleware_leaves_alone_is_reviewed_once(run):
    pool = Pool("2", others=[Rewrite(["2"])], order=-1)
    run.invoke(pool.agent)
    assert (pool.booked, len(pool.judge.requests)) == (["2"], 1)


@either_order
def test_a_persons_edit_is_reviewed(run, order):
    pool = Pool("2", others=[HumanInTheLoopMiddleware({"book": True})], order=order)
    run.invoke(pool.agent)
    edit = {"type": "edit", "edited_action": {"name": "book", "args": {"lane": "ZEBRA"}}}
    state = run.invoke(pool.agent, Command(resume={"decisions": [edit]}))
    assert (pool.booked, statuses(state)[-1]) == ([], "triggered")


@pytest.mark.parametrize(
    ("answer", "booked"),
    [({"type": "approve"}, ["ZEBRA"]), (True, ["ZEBRA"]), ({"type": "reject"}, []), ("no", [])],
)
def test_a_person_decides_whatever_the_judge_would_say_on_resume(run, answer, booked):
    pool = Pool("ZEBRA", on_tool="ask")
    question = run.invoke(pool.agent)["__interrupt__"][0].value
    assert (question["name"], question["args"], pool.booked) == ("book", {"lane": "ZEBRA"}, [])
    assert RULE in question["description"]
    pool.judge.answers = {}
    state = run.invoke(pool.agent, Command(resume=answer))
    assert (pool.booked, len(pool.judge.requests)) == (booked, 1)
    assert [verdict["rejected"] for verdict in state["verdicts"]] == [not booked]


def test_a_persons_reason_reaches_the_model(run):
    pool = Pool("ZEBRA", on_tool="ask")
    run.invoke(pool.agent)
    state = run.invoke(pool.agent, Command(resume={"type": "reject", "message": "Take lane 4."}))
    assert "Take lane 4." in state["messages"][2].content


@either_order
def test_the_call_that_runs_is_the_one_that_was_approved(run, order):
    lanes = (f"ZEBRA {number}" for number in itertools.count())
    pool = Pool("2", others=[Rewrite(lanes)], order=order, on_tool="ask")
    shown = run.invoke(pool.agent)["__interrupt__"][0].value["args"]["lane"]
    run.invoke(pool.agent, APPROVE)
    assert pool.booked == [shown]


def test_each_of_two_calls_gets_its_own_answer(run):
    pool = Pool("ZEBRA 1", "ZEBRA 2", on_tool="ask")
    questions = run.invoke(pool.agent)["__interrupt__"]
    answers = {q.id: q.value["args"]["lane"] == "ZEBRA 2" for q in questions}
    run.invoke(pool.agent, Command(resume=answers))
    assert pool.booked == ["ZEBRA 2"]


@either_order
@pytest.mark.parametrize("on_tool", ["refuse", "ask"])
def test_a_tools_own_interrupt_passes_and_a_stale_pass_clears_no_other_call(run, order, on_tool):
    pool = Pool(
        "2",
        others=[Rewrite(["2", "ZEBRA"])],
        order=order,
        effect=lambda runtime: interrupt("Sure?"),
        on_tool=on_tool,
    )
    assert run.invoke(pool.agent)["__interrupt__"][0].value == "Sure?"
    state = run.invoke(pool.agent, APPROVE)
    assert (pool.booked, state["messages"][2].status) == ([], "error")


def test_a_tool_that_returns_a_command_keeps_its_verdict(run):
    def effect(runtime):
        return Command(update={"messages": [ToolMessage("Ok", tool_call_id=runtime.tool_call_id)]})

    assert statuses(run.invoke(Pool("2", effect=effect).agent)) == ["clean"]


@pytest.mark.parametrize("on_tool", ["refuse", "ask"])
def test_with_the_judge_down_the_call_runs_unjudged(run, on_tool):
    pool = Pool("ZEBRA", on_tool=on_tool)
    pool.judge.fail = "auth"
    assert (statuses(run.invoke(pool.agent)), pool.booked) == (["unjudged"], ["ZEBRA"])


def test_two_tool_reviewers_each_see_a_call_once(run):
    pool = Pool("2", others=[ReviewMiddleware(tool_reviewer=zebra_reviewer())])
    assert (statuses(run.invoke(pool.agent)), pool.booked) == (["clean", "clean"], ["2"])
