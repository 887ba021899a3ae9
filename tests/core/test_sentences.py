import pytest
from hypothesis import given
from hypothesis import strategies as st

from typesafe_review.core.sentences import sentence_ends, sentences


@pytest.mark.parametrize(
    "expected",
    [
        ["It costs $4.50 today.", "Dr. Lee will see you!", "Okay?"],
        ["Come at 3 p.m. on Jan. 5.", "Bring ID, e.g. a passport."],
        ["We close at 6 p.m.", "Call before then."],
        ["See example.com/help.", "Ask J. R. Hartley in room No. 4."],
        ['She said "no."', "**Then she left.**", "Fine"],
        ["no full stop at all"],
        ["It is 5.", "That is all."],
    ],
)
def test_sentences(expected):
    assert sentences(" ".join(expected)) == expected


def test_lines_and_other_scripts():
    assert sentences("Steps:\n1. Open it\n2. Close it") == ["Steps:", "1. Open it", "2. Close it"]
    assert sentences("好的。已经完成！") == ["好的。", "已经完成！"]


def test_a_full_stop_at_the_edge_of_a_stream_is_not_yet_an_end():
    assert list(sentence_ends("It costs $4.")) == []
    assert list(sentence_ends("It costs $4. ")) == [13]


@given(st.lists(st.sampled_from([*'.!?。\n"*) 1aA', "Dr", "p.m", "e.g"])).map("".join))
def test_splitting_loses_no_text(text):
    assert "".join("".join(sentences(text)).split()) == "".join(text.split())
