import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from typesafe_review import Choice, Noul, Score
from typesafe_review.core.answers import validate
from typesafe_review.core.questions import question_from_dict

QUESTIONS = {
    "yes": Noul("Is it?"),
    "pick": Choice("Which?", {"a": None, "b": "The second", "c": None}),
    "level": Score("How much?", ["low", "middle", "high"]),
}


def noul(value):
    return {"type": "noul", "noul": value}


def choice(name, **odds):
    return {"type": "choice", "choice": name, "probabilities": odds}


def score(value, *odds):
    return {"type": "score", "score": value, "probabilities": dict(zip("012", odds, strict=False))}


GOOD = {
    "yes": noul(0.4),
    "pick": choice("b", c=0.1, b=0.8, a=0.1),
    "level": score(1, 0.2, 0.6, 0.2),
}


@pytest.mark.parametrize(
    ("id", "answer"),
    [
        ("yes", noul(1)),
        ("yes", noul(0.7100000000000001) | {"confidence": "ignored", "x": 1}),
        ("pick", choice("a", a=0.41, b=0.42, c=0.17)),
        ("pick", choice("a", a=0.5, b=0.3, c=0.18)),
        ("pick", choice("a", a=1, b=0, c=0) | {"confidence": 1}),
        ("level", score(1.04, 0.25, 0.5, 0.25) | {"legend": ["x"]}),
    ],
)
def test_rounding_and_gateway_habits_are_accepted(id, answer):
    assert validate({"answers": GOOD | {id: answer}}, QUESTIONS).keys() == QUESTIONS.keys()


@pytest.mark.parametrize(
    ("id", "answer"),
    [
        *[("yes", noul(v)) for v in (math.nan, math.inf, 1.7, -0.1, "0.9", True, None, 10**400)],
        *[("yes", answer) for answer in (None, [], 0.9, {"type": "refusal"}, GOOD["level"])],
        ("pick", choice("z", a=1, b=0, c=0)),
        ("pick", choice("a", a=1, b=0)),
        ("pick", choice("a", a=1, b=0, c=0, z=0)),
        ("pick", choice("a", a=0, b=0, c=0)),
        ("pick", choice("a", a=0.3, b=0.6, c=0.1)),
        ("pick", GOOD["pick"] | {"confidence": 2}),
        ("level", score(2, 1, 0, 0)),
        ("level", score(2.03, 0, 0, 1)),
    ],
)
def test_a_bad_answer_costs_only_itself(id, answer):
    answers = validate({"answers": GOOD | {id: answer}}, QUESTIONS)
    assert answers.unjudged == {id: "invalid_answer"}
    assert answers.keys() == QUESTIONS.keys() - {id}


def test_usage_is_optional_and_only_jev_is_priced():
    def usage(model, raw):
        return validate({"answers": GOOD, "model": model, "usage": raw}, QUESTIONS).usage

    assert usage("typesafe/jev-1.14-20261014", {"input_tokens": 1000}).cost == pytest.approx(42e-6)
    assert usage("local", {"input_tokens": 1000}).cost is None
    assert usage("local", {"cost": 0.5, "input_tokens": "many"}).cost == 0.5
    assert usage(None, "none").input_tokens == 0


def test_a_model_name_that_could_carry_text_is_dropped():
    assert validate({"answers": GOOD, "model": "the user said\nhello"}, QUESTIONS).judge is None


KEYS = st.sampled_from(["type", "noul", "choice", "score", "probabilities", "a", "0", "confidence"])
JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | KEYS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner),
)


@given(JSON | st.fixed_dictionaries({"answers": st.dictionaries(st.sampled_from([*GOOD]), JSON)}))
def test_every_question_is_answered_or_unjudged(payload):
    answers = validate(payload, QUESTIONS)
    assert sorted([*answers, *answers.unjudged]) == sorted(QUESTIONS)


@given(st.lists(st.floats(0.001, 1), min_size=2, max_size=10))
def test_any_distribution_rounded_to_two_places_is_accepted(weights):
    odds = [weight / sum(weights) for weight in weights]
    answer = {
        "type": "score",
        "score": round(sum(i * p for i, p in enumerate(odds)), 2),
        "probabilities": {str(i): round(p, 2) for i, p in enumerate(odds)},
    }
    assert "q" in validate({"answers": {"q": answer}}, {"q": Score("How?", ["x"] * len(odds))})


@pytest.mark.parametrize("question", [*QUESTIONS.values(), Noul("Is it?", true="Surely")])
def test_questions_survive_the_wire(question):
    assert question_from_dict(question.to_dict()) == question


@pytest.mark.parametrize(
    "build",
    [
        lambda: Noul(" "),
        lambda: Choice("Which?", {"only": None}),
        lambda: Choice("Which?", dict.fromkeys(map(str, range(256)))),
        lambda: Score("How?", ["x"] * 11),
        lambda: Score("How?", ["x", None]),
    ],
)
def test_a_question_that_the_service_would_refuse_fails_where_it_is_written(build):
    with pytest.raises(ValueError):
        build()
