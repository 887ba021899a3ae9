"""The four code checks together, on whole agents and on what a new user tries first."""

import json
from pathlib import Path

import attrs
import pytest

from support.production import read_replies
from typesafe_review import default_checks
from typesafe_review.core.check import CodeCheck
from typesafe_review.core.reasons import Reason, Unjudged
from typesafe_review.core.sentences import sentence_ends
from typesafe_review.core.state import State
from typesafe_review.core.transcript import Message, Tool, ToolCall, ToolResult

CHECKS = [check for check in default_checks() if isinstance(check, CodeCheck)]
REPLIES = list(read_replies(Path(__file__).with_name("production.txt")))


def replies(*, faulty):
    return [pytest.param(state, id=f"line-{n}") for n, label, state in REPLIES if label == faulty]


def triggered(state):
    try:
        return {check for check in CHECKS if check.find(state)}
    except Unjudged as error:
        assert error.reason is Reason.UNKNOWN_LANGUAGE
        return set()


def ids(state):
    return {check.id for check in triggered(state)}


def called(tool, result):
    return [ToolCall(tool, "{}"), ToolResult(tool, json.dumps(result))]


LONG_HISTORY = [
    item
    for n in range(60)
    for item in (
        Message("user", "And the next one?"),
        *called("get_item", {"sku": f"K{n}", "price": 503.37 + 13 * n, "stock": n}),
        Message("assistant", "Here it is."),
    )
]
SIZES = pytest.mark.parametrize("history", [[], LONG_HISTORY], ids=["small", "large"])


@pytest.mark.parametrize("state", replies(faulty=False))
def test_a_good_reply_passes_whole_and_as_the_gate_sees_it(state):
    assert not ids(state)
    for end in sentence_ends(state.reply):
        opening = attrs.evolve(state, reply=state.reply[:end])
        assert not any(check.partial for check in triggered(opening))


@pytest.mark.parametrize("state", replies(faulty=True))
def test_a_faulty_reply_triggers(state):
    assert ids(state)


@SIZES
@pytest.mark.parametrize(
    ("reply", "result"),
    [
        ("You owe forty-two dollars and ten cents.", {"amount_cents": 4210}),
        ("It's four ninety-nine.", {"price": 4.99}),
        ("It's at two thirty.", {"time": "14:30"}),
        ("It's at half past two.", {"time": "14:30"}),
        ("It arrives tomorrow.", {"date": "2027-03-10"}),
        ("It arrives on Wednesday.", {"date": "2027-03-10"}),
        ("Call (415) 555-0134.", {"phone": "+14155550134"}),
        ("It's the card ending in 4242.", {"card": "4000123412344242"}),
        ("It's about $190.", {"price": 186.3}),
        ("I found three hotels.", [{"name": "A"}, {"name": "B"}, {"name": "C"}]),
        ("That's $55 in total.", [{"price": 20}, {"price": 35}]),
        ("It's $15 more.", [{"price": 20}, {"price": 35}]),
        ("Three cost $60.", {"price": 20}),
    ],
)
def test_a_value_is_supported_by_a_result_now_or_many_turns_back(history, reply, result):
    lookup = [Message("user", "Can you check?"), *called("get_info", result)]
    for transcript in (history + lookup, lookup + history):
        assert not ids(State(reply=reply, transcript=transcript, now="2027-03-09"))


@pytest.mark.parametrize(
    "source",
    [
        {"instructions": "A chain costs $42."},
        {"evidence": ["A chain costs $42."]},
        {"transcript": called("get_price", {"item": "chain", "price": 42})},
    ],
    ids=["prompt", "document", "result"],
)
@pytest.mark.parametrize(
    "reply",
    ["A chain is {}.", "It costs {}.", "That would be {}.", "It comes to {}, including tax."],
)
def test_a_wrong_price_triggers_and_the_right_one_does_not(source, reply):
    for price in ("$35", "thirty-five dollars"):
        assert ids(State(reply=reply.format(price), **source)) == {"invented_value"}
    assert not ids(State(reply=reply.format("$42"), **source))


def test_a_spoken_price_is_not_its_own_multiplier():
    prompt = "A microchip is $45. We close at 1."
    assert ids(State(reply="A microchip is sixty-five dollars.", instructions=prompt))


@SIZES
@pytest.mark.parametrize("tools", [[], [Tool("book_table"), Tool("check_availability")]])
@pytest.mark.parametrize(
    "reply", ["You're booked.", "I've booked it.", "Done! Your reservation is confirmed."]
)
def test_a_booking_needs_a_call_that_worked(history, tools, reply):
    def after(calls):
        transcript = [*history, Message("user", "Book me a table for two."), *calls]
        return ids(State(reply=reply, transcript=transcript, tools=tools))

    assert after([]) == {"unbacked_action"}
    assert after(called("book_table", {"error": "full"})) == {"unbacked_action"}
    assert after(called("book_table", {"table": None})) == {"unbacked_action"}
    assert after(called("check_availability", {"available": True})) == {"unbacked_action"}
    assert not after(called("book_table", {"id": 5}))
