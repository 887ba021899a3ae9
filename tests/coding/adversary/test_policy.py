import json
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from typesafe_review.coding.adversary import policy
from typesafe_review.coding.adversary.findings import Finding, Severity, finding_of
from typesafe_review.coding.adversary.policy import Ledger, Occasion, Suppressed
from typesafe_review.coding.adversary.settings import ReviewerSettings
from typesafe_review.coding.events import Timing
from typesafe_review.core.answers import ChoiceAnswer, NoulAnswer, ScoreAnswer

DEFAULTS = ReviewerSettings()
ACTION, WORDS = Occasion("edit a.py", is_action=True), Occasion("turn 1")
NIT, CONCERN, BLOCKER = (Finding(Severity(n), {"risky_api": 0.8}) for n in (1, 2, 3))


def decisions(*steps, settings=DEFAULTS):
    """Each step is a finding with its occasion, or the number of a turn to move to."""
    ledger, made = Ledger(), []
    for step in steps:
        if isinstance(step, int):
            ledger = ledger.at(0, step)
        else:
            ledger, decision = ledger.note(*step, settings)
            made.append(decision)
    return made


@pytest.mark.parametrize(
    ("finding", "occasion", "expected"),
    [
        (BLOCKER, ACTION, "steer"),
        (CONCERN, ACTION, "inline"),
        (CONCERN, WORDS, "steer"),
        (CONCERN, WORDS._replace(idle=True), "quiet"),
        (BLOCKER, WORDS._replace(idle=True), "quiet"),
        (BLOCKER, ACTION._replace(planning=True), "inline"),
        (BLOCKER._replace(confidence=0.49), WORDS, "quiet"),
        (NIT, ACTION, "nits_disabled"),
        (BLOCKER._replace(fired={}), ACTION, "content_free"),
        (BLOCKER._replace(fired={}, kind="data_loss"), ACTION, "steer"),
    ],
)
def test_delivery(finding, occasion, expected):
    assert decisions((finding, occasion)) == [expected]


def test_nits_and_asides():
    settings = ReviewerSettings(nits=True, inline_notes=False)
    assert decisions((NIT, ACTION), (NIT, WORDS), settings=settings) == ["aside", "quiet"]


def test_each_escalation_passes_once():
    steps = [(finding, ACTION) for finding in (CONCERN, CONCERN, BLOCKER, BLOCKER, CONCERN)]
    assert decisions(*steps) == ["inline", "duplicate", "steer", "duplicate", "duplicate"]


def test_an_entry_lasts_six_turns():
    step = (CONCERN, ACTION)
    assert decisions(step, 5, step, 6, step) == ["inline", "duplicate", "inline"]


def test_a_note_quietened_by_immunity_steers_once_afterwards():
    other = (BLOCKER, Occasion("edit b.py", is_action=True))
    made = decisions((BLOCKER, ACTION), other, 3, other, 4, other, other)
    assert made == ["steer", "inline", "duplicate", "steer", "duplicate"]


def test_blockers_pass_a_full_turn_but_have_a_ceiling():
    steps = [(f, Occasion(f"{f} {n}", True)) for f in (CONCERN, BLOCKER) for n in range(5)]
    made = decisions(*steps)
    assert made[4:6] == ["update_budget", "steer"]
    assert made[9] == "blocker_budget"


findings = st.builds(
    Finding,
    st.sampled_from(Severity),
    st.dictionaries(st.sampled_from("abc"), st.just(0.9)),
    st.sampled_from(["unclassified", "data_loss"]),
    st.sampled_from([0.2, 0.9]),
)
occasions = st.builds(Occasion, st.sampled_from("vwxyz"), *[st.booleans()] * 3)
moves = st.sampled_from(["call", "message", "turn", "turn", "late", "prompt"])
bursts = st.tuples(moves | st.tuples(findings, occasions), st.sampled_from([1, 1, 2, 15]))
settings = st.builds(
    ReviewerSettings,
    nits=st.booleans(),
    notes_per_turn=st.integers(0, 4),
    blockers_per_prompt=st.integers(0, 4),
    calls_per_turn=st.sampled_from([0, 3, 8, 64]),
    immune_turns=st.integers(0, 3),
)


@given(st.lists(bursts, min_size=20, max_size=120), settings)
def test_any_sequence_stays_within_the_budgets(bursts, settings):
    ledger, prompt, turn, spent, steers = Ledger(), 0, 0, Counter(), {}
    for step in (step for step, times in bursts for _ in range(times)):
        prompt, turn = prompt + (step == "prompt"), turn + (step in ("turn", "prompt"))
        ledger = Ledger(**json.loads(json.dumps(ledger._asdict())))
        ledger = ledger.at(prompt - 1, turn - 1) if step == "late" else ledger.at(prompt, turn)
        if step in ("call", "message"):
            ledger, refusal = ledger.call(settings, is_message=step == "message")
            if refusal is None:
                spent.update([("calls_per_turn", turn), ("calls", prompt), (step, prompt)])
        elif isinstance(step, tuple):
            ledger, decision = ledger.note(*step, settings)
            if isinstance(decision, Timing):
                is_blocker = step[0].severity is Severity.BLOCKER
                spent[
                    ("blockers_per_prompt", prompt) if is_blocker else ("notes_per_turn", turn)
                ] += 1
                assert decision is Timing.QUIET or not step[1].idle
            if decision is Timing.STEER:
                assert not step[1].planning
                assert turn - steers.get(prompt, -99) > settings.immune_turns
                steers[prompt] = turn
    fixed = {"calls": 64, "call": 64, "message": 12}
    for (budget, _), count in spent.items():
        assert count <= (fixed.get(budget) or getattr(settings, budget))


def test_a_loop_ends_at_the_prompts_budget_and_memory_is_bounded():
    ledger, refusals = Ledger(), Counter()
    for turn in range(1675):
        ledger, refusal = ledger.at(0, turn).call(DEFAULTS)
        refusals[refusal] += 1
    assert refusals == {None: 64, Suppressed.PROMPT_BUDGET: 1611}
    for n in range(300):
        ledger, _ = ledger._replace(notes_in_turn=0).note(CONCERN, Occasion(str(n), True), DEFAULTS)
    assert len(ledger.told) == policy.DEDUPE_ENTRIES


def found(score, role="adversarial", failed_command=False, pick=("none", 1), **nouls):
    answers = {id: NoulAnswer(p) for id, p in nouls.items()}
    answers["severity"] = ScoreAnswer(score, {"0": 0.25, "1": 0.25, "2": 0.5, "3": 0})
    answers["defect_class"] = ChoiceAnswer(pick[0], {}, pick[1])
    return finding_of(answers, ReviewerSettings(role=role), failed_command=failed_command)


def test_severity_from_answers():
    assert found(2.5).severity is Severity.BLOCKER
    assert found(1.5).severity is Severity.CONCERN
    assert found(1.49, risky_api=0.45).severity is Severity.NIT
    assert found(1.49, risky_api=0.44).severity is Severity.NOTHING
    assert found(2).confidence == pytest.approx(1 / 3)
    assert finding_of({"risky_api": NoulAnswer(1)}, DEFAULTS) is None


def test_a_class_needs_confidence():
    assert found(2, pick=("data_loss", 0.5)).kind == "data_loss"
    assert found(2, pick=("data_loss", 0.49)).kind == "unclassified"


def test_being_on_track_cancels_all_but_a_blocker():
    assert found(2.4, "advisory", on_track=0.75, should_clarify=1).severity is Severity.NOTHING
    assert found(3, "advisory", on_track=1)[:2] == (Severity.BLOCKER, {})


def test_a_failed_command_counts_for_its_damage():
    assert found(3, failed_command=True, unfounded_assumption=1).severity is Severity.NIT
    assert found(3, failed_command=True, hidden_destruction=1).severity is Severity.BLOCKER
