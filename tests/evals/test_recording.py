import pytest

from typesafe_review.evals.agents.recording import NotRecorded, Recording


async def test_functions_keep_their_shape_and_repeats_their_order(tmp_path):
    counts = iter(range(9))

    def blocking(messages, client):
        messages.append("changed")
        return next(counts)

    async def stream(text):
        yield text
        yield str(next(counts))

    async def use(recording):
        numbers = [recording.model(blocking)([], client=object()) for _ in range(2)]
        return numbers, [piece async for piece in recording.model(stream)("a")]

    recording = Recording(tmp_path / "test.json", replaying=False)
    assert await use(recording) == ([0, 1], ["a", "2"])
    recording.save()
    assert await use(Recording(recording.path, replaying=True)) == ([0, 1], ["a", "2"])


def test_what_cannot_be_recorded_or_replayed_says_why(tmp_path):
    path = tmp_path / "test.json"
    with pytest.raises(TypeError, match="Only JSON"):
        Recording(path, replaying=False).model(lambda: object())()
    with pytest.raises(NotRecorded, match="--review-record"):
        Recording(path, replaying=True).model(lambda: 1)()
    path.write_text("<<<<<<< HEAD")
    with pytest.raises(ValueError, match="not a version 1 recording"):
        Recording(path, replaying=True)
