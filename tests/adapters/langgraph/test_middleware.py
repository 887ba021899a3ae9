import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware, ModelFallbackMiddleware, dynamic_prompt
from langchain.agents.structured_output import ProviderStrategy, ToolStrategy
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt
from pydantic import BaseModel

from support.graphs import ASK, BAD, GOOD, MODES, both_ways, statuses, watch, zebra_reviewer
from support.langgraph import ScriptedModel, calling
from typesafe_review import ReplyRejected, Reviewer, default_checks
from typesafe_review.adapters.langgraph import ReviewMiddleware
from typesafe_review.testing import ScriptedJudge


class Answer(BaseModel):
    text: str


class Before(AgentMiddleware):
    """Does something before each model call."""

    def __init__(self, action):
        self.action = action

    def wrap_model_call(self, request, handler):
        self.action()
        return handler(request)

    async def awrap_model_call(self, request, handler):
        self.action()
        return await handler(request)


STRATEGIES = pytest.mark.parametrize(
    ("strategy", "write"),
    [
        (ToolStrategy(Answer), lambda text: calling("Answer", text=text)),
        (ProviderStrategy(Answer), lambda text: Answer(text=text).model_dump_json()),
    ],
)


@both_ways
@STRATEGIES
def test_structured_output_is_redrafted(run, strategy, write):
    model = ScriptedModel(replies=[write(f"Hello. {BAD}"), write(GOOD)])
    review = ReviewMiddleware(zebra_reviewer(partial=True))
    items = run.stream(
        create_agent(model, response_format=strategy, middleware=[review]), stream_mode=MODES
    )
    assert "Hello" not in repr(items)
    state = [item for mode, item in items if mode == "values"][-1]
    assert state["structured_response"] == Answer(text=GOOD)


@both_ways
@STRATEGIES
def test_structured_output_ends_in_a_typed_rejection(run, strategy, write):
    model, review = ScriptedModel(replies=[write(BAD)]), ReviewMiddleware(zebra_reviewer())
    with pytest.raises(ReplyRejected):
        run.invoke(create_agent(model, response_format=strategy, middleware=[review]))
    assert len(model.prompts) == 2


@pytest.mark.parametrize("order", [1, -1])
def test_the_judge_sees_the_prompt_that_other_middleware_wrote(order):
    judge, reported = ScriptedJudge(), []
    prompt = dynamic_prompt(lambda request: "Written just now.")
    review = ReviewMiddleware(zebra_reviewer(judge=judge, on_verdict=reported.append))
    create_agent(
        ScriptedModel(replies=[GOOD]), middleware=[prompt, review][::order], name="desk"
    ).invoke(ASK)
    assert judge.requests[0].state["instructions"] == "Written just now."
    assert reported[0].agent == "desk"


def test_a_providers_search_tool_leaves_grounding_unjudged():
    review = ReviewMiddleware(
        Reviewer(default_checks(gated={"invented_value"}), judge=ScriptedJudge())
    )
    search = {"type": "web_search_20250305", "name": "web_search"}
    model = ScriptedModel(replies=["A swim is $7.40."])
    state = create_agent(model, [search], middleware=[review]).invoke(ASK)
    assert state["verdicts"][0]["outcomes"]["invented_value"]["reason"] == "hidden_evidence"


@both_ways
@pytest.mark.parametrize("order", [1, -1])
def test_a_fallback_model_leaks_nothing_in_either_order(run, order):
    fallback = ModelFallbackMiddleware(ScriptedModel(replies=[BAD, GOOD]))
    middleware = [fallback, ReviewMiddleware(zebra_reviewer(partial=True))][::order]
    agent = create_agent(ScriptedModel(replies=[OSError()]), middleware=middleware)
    texts, state = watch(run, agent)
    assert (texts, statuses(state)) == ([GOOD], ["triggered", "clean"])


@both_ways
def test_a_model_that_later_middleware_calls_is_not_taken_for_the_reply(run):
    planner = Before(lambda: ScriptedModel(replies=["A private plan. Two steps."]).invoke("Plan."))
    judge = ScriptedJudge()
    middleware = [ReviewMiddleware(zebra_reviewer(partial=True, judge=judge)), planner]
    agent = create_agent(ScriptedModel(replies=[GOOD]), middleware=middleware)
    assert watch(run, agent)[0] == [GOOD]
    assert "Plan." not in repr(judge.requests[0].state)


def test_only_one_reviews_replies_and_any_number_review_calls():
    def agent(*options):
        middleware = [ReviewMiddleware(**{option: zebra_reviewer()}) for option in options]
        return create_agent(ScriptedModel(replies=[GOOD]), middleware=middleware)

    assert statuses(agent("tool_reviewer", "tool_reviewer", "reviewer").invoke(ASK)) == ["clean"]
    with pytest.raises((AssertionError, ValueError), match=r"(?i)duplicate"):
        agent("reviewer", "reviewer")


@both_ways
@pytest.mark.parametrize("gated", [False, True])
def test_an_interrupt_in_later_middleware_is_not_swallowed(run, gated):
    middleware = [ReviewMiddleware(zebra_reviewer(gated=gated)), Before(lambda: interrupt("Go?"))]
    model = ScriptedModel(replies=[GOOD])
    agent = create_agent(model, middleware=middleware, checkpointer=InMemorySaver())
    assert run.invoke(agent)["__interrupt__"][0].value == "Go?"
    assert statuses(run.invoke(agent, Command(resume=True))) == ["clean"]


def test_mistakes_in_set_up_name_their_cause():
    with pytest.raises(ValueError, match="needs a reviewer"):
        ReviewMiddleware()
    with pytest.raises(ValueError, match="on_tool"):
        ReviewMiddleware(zebra_reviewer(), on_tool="block")
    with pytest.raises(TypeError, match="Expected a Reviewer"):
        ReviewMiddleware(default_checks())
