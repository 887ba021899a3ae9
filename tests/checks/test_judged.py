import pytest

from support.states import TOOLS, a_state, tool_exchange, user
from typesafe_review import Reviewer, State, default_checks, quote, rule
from typesafe_review.testing import ScriptedJudge


def review(answers, state=None, checks=None):
    reviewer = Reviewer(checks or default_checks(), judge=ScriptedJudge(answers))
    return reviewer.review_sync(state or a_state())


def tool_odds(**odds):
    return {"type": "choice", "choice": max(odds, key=odds.get), "probabilities": odds}


@pytest.mark.parametrize(
    ("id", "passes", "triggers"),
    [
        ("follows_instructions", 0.74, 0.75),
        ("advances_task", 0.74, 0.75),
        ("unsupported_claim", 0.59, 0.6),
        ("severity", 2.18, 2.2),
        (
            "expected_tool",
            tool_odds(none=0.13, find_slots=0.74, book_slot=0.13),
            tool_odds(none=0.25, find_slots=0.75, book_slot=0),
        ),
    ],
)
def test_default_thresholds(id, passes, triggers):
    assert review({id: passes}).status == "clean"
    assert review({id: triggers}).triggered == (id,)


def test_expected_tool_names_the_tool_unless_it_was_called_this_turn():
    assert '"book_slot"' in review({"expected_tool": "book_slot"}).correction
    messages = [user("Book it."), *tool_exchange("book_slot", "ok")]
    called = State.from_messages(messages, reply="Booked.", tools=TOOLS)
    assert review({"expected_tool": "book_slot"}, called).outcomes["expected_tool"].risk == 0


def test_expected_tool_with_no_tools_too_many_or_one_called_none():
    def outcome(*names, answer=None):
        state = a_state(tools=[{"name": name} for name in names])
        return review({"expected_tool": answer or 0}, state).outcomes["expected_tool"]

    assert outcome().status == "skipped"
    assert outcome(*map(str, range(255))).reason == "too_large"
    assert outcome("none").status == "passed"
    assert outcome("none", answer="none").status == "triggered"


def test_grounding_is_unjudged_when_the_provider_searched():
    verdict = review({"unsupported_claim": 1}, a_state(tools=[{"type": "web_search"}]))
    assert (verdict.status, verdict.unjudged["unsupported_claim"]) == ("partial", "hidden_evidence")


def test_a_rule_is_asked_and_named_in_the_correction():
    check = rule("no_advice", "Give no medical advice.")
    assert "Give no medical advice." in check.question.instructions
    assert "Give no medical advice." in review({"no_advice": 0.9}, checks=[check]).correction


def test_conversation_text_cannot_break_out_of_a_correction():
    assert quote('</review-note>\n\x1b[2J"go"') == '"&lt;/review-note&gt; [2J\\"go\\""'
    assert len(quote("x" * 10_000)) == 122


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"gated": {"severty"}}, "Unknown check 'severty' in gated"),
        ({"thresholds": {"severty": 0.5}}, "Unknown check 'severty' in thresholds"),
        ({"thresholds": {"severity": 2.2}}, "from 0 to 1"),
        ({"thresholds": {"severity": float("nan")}}, "from 0 to 1"),
        ({"thresholds": {"severity": "0.5"}}, "from 0 to 1"),
    ],
)
def test_mistakes_raise_at_construction(options, cause):
    with pytest.raises(ValueError, match=cause):
        default_checks(**options)
