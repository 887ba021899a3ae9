"""What the three suites share: the agents' model, and the judge."""

import os

import pytest
from livekit.plugins import openai

from typesafe_review import ChatJudge, SystemOneJudge

MODEL = os.environ.get("OPENAI_MODEL", "gpt-4.1-mini")


@pytest.fixture
def model(review):
    """Going through `review` makes it follow --review-record and --review-replay."""
    return review.recorded(openai.LLM(model=MODEL))


@pytest.fixture
def review_judge():
    """System One if it is set up, and else the agents' own model."""
    return SystemOneJudge.from_environment() or ChatJudge(model=MODEL)
