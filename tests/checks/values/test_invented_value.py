import json
import pickle
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.values import read_cases
from typesafe_review.checks.values import invented_value
from typesafe_review.core.reasons import Reason, Unjudged
from typesafe_review.core.sentences import sentence_ends
from typesafe_review.core.state import State
from typesafe_review.core.transcript import Message, Tool, ToolCall, ToolResult

TABLES = [Path(__file__).with_name(name) for name in ("cases.txt", "fields.txt")]
CASES = [case for table in TABLES for case in read_cases(table.read_text(encoding="utf-8"))]
GOOD = [case for case in CASES if not case.invented]
FAULTY = [case for case in CASES if case.invented]


def name(case):
    return f"{case.scene}: {case.state.reply[:40]}"


def state(reply, result="{}", user="Can you check?", **fields):
    content = result if isinstance(result, str) else json.dumps(result)
    transcript = [Message("user", user), ToolResult("look_up", content)]
    return State(reply=reply, transcript=transcript, tools=[Tool("look_up")], **fields)


def find(*args, **fields):
    return invented_value.find(state(*args, **fields))


def reason(*args, **fields):
    with pytest.raises(Unjudged) as raised:
        find(*args, **fields)
    return raised.value.reason


@pytest.mark.parametrize("case", GOOD, ids=name)
def test_a_supported_reply_passes_whole_and_sentence_by_sentence(case):
    reply = case.state.reply
    for end in [*sentence_ends(reply), len(reply)]:
        assert invented_value.find(case.with_reply(reply[:end])) is None


@pytest.mark.parametrize("case", FAULTY, ids=name)
def test_an_invented_value_is_named_as_it_was_written(case):
    assert case.invented in (invented_value.find(case.state) or "")


def test_it_is_a_partial_grounded_check_that_survives_pickling():
    copy = pickle.loads(pickle.dumps(invented_value))
    assert (copy.id, copy.partial, copy.grounded) == ("invented_value", True, True)
    assert '"$9"' in copy.find(state("It costs $9."))


def test_importing_it_compiles_no_reader():
    code = "import sys, typesafe_review.checks.values; sys.exit('text_to_num' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_correction_names_three_values_at_most_and_keeps_them_inert():
    correction = find("See https://x.example/a?b=1&c=2. It costs $11, $23, $37 or $59.")
    assert "&amp;c=2" in correction
    assert "$23" in correction
    assert "$37" not in correction


def test_earlier_calls_are_evidence_but_the_calls_beside_the_reply_are_not():
    call, reply = ToolCall("refund", '{"amount": 77}'), "That's a refund of $77."
    tools = [Tool("refund")]
    assert invented_value.find(State(reply=reply, tools=tools, transcript=[call])) is None
    assert "$77" in invented_value.find(State(reply=reply, tools=tools, calls=[call]))


def test_the_correction_names_the_field_that_has_another_value():
    bill = {"cleaningFee": 35, "resortFee": 48}
    assert '"$48" for "cleaning"' in find("The cleaning fee is $48.", bill)
    assert find("The housekeeping fee is $35.", bill) is None


def test_a_value_that_the_user_chose_may_replace_a_field():
    reply, visit = "Your visit is on May 9.", {"visit": "2027-05-02", "free": ["2027-05-09"]}
    assert "May 9" in find(reply, visit)
    assert find(reply, visit, user="Make it the ninth of May.") is None


def test_a_share_that_was_asked_for_is_a_ratio_of_the_amounts_named():
    fund = {"fund": {"goal": 800, "raised": 520}}
    assert find("Sixty-five percent.", fund, user="What share of the fund is in?") is None
    assert find("Eighty percent.", fund, user="What share of the fund is in?")


def test_a_deadline_may_be_a_stated_period_before_a_known_date():
    rules, stay = "Changes close 72 hours before arrival.", {"arrival": "2027-06-18"}
    assert find("Up to noon on Tuesday the 15th.", stay, instructions=rules) is None
    assert "13th" in find("Up to noon on Sunday the 13th.", stay, instructions=rules)


def test_a_relative_date_is_judged_only_when_today_is_known():
    reply, user = "You're down for March 19.", "Next Friday, please."
    assert find(reply, user=user) is None
    assert find(reply, user=user, now="2027-03-10") is None
    assert "March 19" in find(reply, user=user, now="2027-05-10")


def test_a_reply_in_another_language_is_unjudged():
    assert reason("Su pedido cuesta 99 € y llega el lunes.") is Reason.UNKNOWN_LANGUAGE


@pytest.mark.parametrize(
    ("reply", "fields"),
    [
        ("That's $120, then.", {"user": "Quiero pagar ciento veinte dólares, por favor."}),
        ("You're booked for March 15.", {"user": "Pour le quinze mars, s'il vous plaît."}),
        ("It leaves from Shinjuku Station.", {"result": {"from": "新宿駅"}}),
        ("You have 14 days.", {"result": "Sie können die Ware in vierzehn Tagen zurückgeben."}),
    ],
)
def test_a_value_that_may_be_a_translation_is_unjudged(reply, fields):
    assert reason(reply, **fields) is Reason.UNKNOWN_LANGUAGE


def test_prices_are_still_judged_against_a_result_in_another_language():
    result = "Der Preis für das Zimmer ist 1.234,50 € pro Woche."
    assert find("It costs €1,234.50.", result) is None
    assert "€999" in find("It costs €999.", result)


def test_a_large_result_does_not_explain_every_price():
    rows = [{"name": f"Room {n}", "price": 100 + 37 * n} for n in range(40)]
    prices = [n for n in range(101, 1500, 7) if (n - 100) % 37]
    caught = sum(bool(find(f"It costs ${price}.", rows)) for price in prices)
    assert caught > 0.95 * len(prices)


def test_the_far_end_of_long_evidence_counts():
    rows = [{"sku": f"K{n}", "price": n + 0.25} for n in range(20_000)]
    assert find("K19999 costs $19,999.25, or about $20,000.", rows) is None
    assert "$17.99" in find("K19999 costs $17.99.", rows)
    assert reason("They total $199,995,000.", rows) is Reason.TOO_LARGE


@pytest.mark.parametrize("piece", ["oh ", "one ", "1 ", "1,", "a.", "a-", " ", "\n", "a` ", "\\"])
def test_a_long_run_of_one_thing_finishes(piece):
    text = "It is `" + piece * 20_000
    assert "$7.77" in find("It costs $7.77. " + text[:8000], user=text)


def test_a_reply_with_thousands_of_numbers_is_refused():
    assert reason("It is " + "12, " * 6000) is Reason.TOO_LARGE


@given(st.integers(1, 10**8), st.sampled_from(["${:,.2f}", "{:.2f} dollars", "USD {:.2f}"]))
def test_any_amount_in_cents_supports_its_price(cents, style):
    assert find(f"That is {style.format(cents / 100)}.", {"amount_cents": cents}) is None


@given(st.datetimes().filter(lambda moment: 1900 < moment.year < 2100))
def test_any_moment_supports_its_weekday_date_and_time(moment):
    clock = f"{moment.hour % 12 or 12}:{moment:%M %p}"
    reply = f"It is scheduled for {moment:%A, %B} {moment.day}, {moment.year} at {clock}."
    assert find(reply, {"at": moment.isoformat()}) is None


PIECES = st.sampled_from(
    [
        *"0 1 5 12 24 31 99 2027 9999-12-31 2027-02-30 1e999 1700000000".split(),
        *"$%:.,-/@()`İ½٣",
        *"oh one twenty hundred million point double and a half past to of the first am pm".split(),
        *"May March Monday tomorrow days hours years total about Dr. Lee Street dot com".split(),
        *(" ", " ", " ", "\n", '"price": ', "\\ud83d", "9" * 400),
    ]
)
TEXT = st.builds(str.join, st.sampled_from(["", " "]), st.lists(PIECES, max_size=14))


@settings(max_examples=400)
@given(TEXT, TEXT, TEXT)
def test_odd_text_never_breaks_it(reply, result, prompt):
    try:
        correction = find(reply, result, instructions=prompt)
    except Unjudged as error:
        assert error.reason is Reason.UNKNOWN_LANGUAGE
    else:
        assert correction is None or '""' not in correction
