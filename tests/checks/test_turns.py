"""What the checks on actions, promises and repeated questions have in common."""

import pickle
from pathlib import Path

import attrs
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.turns import read_turns, turn
from typesafe_review.checks.actions import unbacked_action
from typesafe_review.checks.promises import unkept_promise
from typesafe_review.checks.repeats import repeated_question
from typesafe_review.core.reasons import Reason, Unjudged
from typesafe_review.core.transcript import Message, Tool, ToolResult

CHECKS = {"action": unbacked_action, "promise": unkept_promise, "repeat": repeated_question}
TURNS = list(read_turns(Path(__file__).with_name("turns.txt")))
WORDS = sorted({word for _, _, state in TURNS for word in state.reply.split()})


def triggered(state):
    return {label for label, check in CHECKS.items() if check.find(state)}


@pytest.mark.parametrize(
    ("label", "state"), [pytest.param(*row, id=f"line-{number}") for number, *row in TURNS]
)
def test_table(label, state):
    if label in CHECKS:
        assert label in triggered(state)
    else:
        assert not triggered(state)


def test_a_value_that_a_tool_allows_answers_a_which_question():
    tool = Tool("order", parameters={"properties": {"size": {"enum": ["small", "large"]}}})
    for answer, expected in (("A large latte", {"repeat"}), ("A latte", set())):
        state = turn(f"U: {answer} | What size would you like?")
        assert triggered(attrs.evolve(state, tools=[tool])) == expected


def test_curly_apostrophes_and_windows_line_ends_change_nothing():
    for _, _, state in TURNS:
        reply = state.reply.replace("'", "’").replace("\n", "\r\n")
        assert triggered(attrs.evolve(state, reply=reply)) == triggered(state), state.reply


@pytest.mark.parametrize("check", CHECKS.values(), ids=CHECKS)
def test_another_language_is_unjudged(check):
    with pytest.raises(Unjudged) as raised:
        check.find(turn("U: Cancela mi pedido | Listo, ya está cancelado.", "cancel_order"))
    assert raised.value.reason is Reason.UNKNOWN_LANGUAGE


@pytest.mark.parametrize("check", CHECKS.values(), ids=CHECKS)
def test_pickles(check):
    assert pickle.loads(pickle.dumps(check)) == check


@given(st.sampled_from(TURNS), st.lists(st.sampled_from(WORDS), max_size=15), st.text())
def test_any_text_gives_a_one_line_correction_or_none(row, words, noise):
    state = row[2]
    transcript = [Message("user", noise), ToolResult(noise, noise), *state.transcript]
    state = attrs.evolve(state, reply="Thank you. " + " ".join(words), transcript=transcript)
    for check in CHECKS.values():
        finding = check.find(state)
        assert finding is None or (finding.startswith("You ") and "\n" not in finding)
