import pytest

from support.states import TOOLS, assistant, tool_exchange, user
from typesafe_review import State
from typesafe_review.checks.values import invented_value

PROMPT = "You work at the town pool. A swim is $7.40."
WRONG = "A swim is $6.15."
DOUBT = [assistant(WRONG), user("Are you sure?")]


@pytest.mark.parametrize("times", [1, 2, 3])
@pytest.mark.parametrize("reply", [WRONG, "Yes, it's six dollars and fifteen cents."])
def test_saying_it_again_does_not_make_it_true(reply, times):
    messages = [user("How much is a swim?"), *DOUBT * times]
    assert invented_value.find(State.from_messages(messages, reply=reply, instructions=PROMPT))


def test_nor_does_it_against_a_result_in_sight():
    messages = [user("How much?"), *tool_exchange("find_slots", '{"price": 7.4}'), *DOUBT]
    assert invented_value.find(State.from_messages(messages, reply=WRONG, tools=TOOLS))


@pytest.mark.parametrize("source", [{"tools": TOOLS}, {"evidence": ["A locker is $2."]}])
def test_an_earlier_statement_stands_when_its_source_may_have_been_dropped(source):
    state = State.from_messages([user("How much?"), *DOUBT], reply=WRONG, **source)
    assert invented_value.find(state) is None
