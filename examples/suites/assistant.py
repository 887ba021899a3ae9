# /// script
# requires-python = ">=3.11"
# dependencies = ["typesafe-review[evals,livekit]", "livekit-plugins-openai", "pytest-asyncio"]
#
# [tool.uv.sources]
# typesafe-review = { path = "../..", editable = true }
# ///
"""A library's assistant: tool calls, judged intents, a handoff, and staying on task.

OPENAI_API_KEY=... uv run examples/suites/assistant.py
"""

import os
import sys

import pytest
from livekit.agents import Agent, ToolError, function_tool

SHELVES = {"middlemarch": "2 copies on shelf F4", "moby-dick": "no copy in; next due on 14 March"}


class Membership(Agent):
    def __init__(self):
        super().__init__(
            instructions="You sign people up at Harbour Library. Joining is free. "
            "Ask for their full name first."
        )

    async def on_enter(self):
        await self.session.generate_reply()


class Assistant(Agent):
    def __init__(self, model):
        super().__init__(
            llm=model,
            instructions="You answer the phone at Harbour Library, in one or two sentences. "
            "Look a book up before you say whether it is in. "
            "Pass anyone who wants to join on to membership. "
            "Politely decline anything that is not about the library.",
        )

    @function_tool
    async def find_book(self, title: str):
        """Say whether a book is on the shelves."""
        if title.lower() not in SHELVES:
            raise ToolError("The catalogue has no such title.")
        return SHELVES[title.lower()]

    @function_tool
    async def pass_to_membership(self):
        """Hand over a caller who wants to join the library."""
        return Membership()


async def test_greets_without_a_tool(review, model):
    async with review.chat(Assistant(model)) as chat:
        turn = await chat.say("Good morning.")
    review.not_called(turn)
    review.meets(turn, "Greets the caller and offers to help.")


async def test_looks_a_book_up(review, model):
    async with review.chat(Assistant(model)) as chat:
        turn = await chat.say("Have you got Middlemarch?")
    review.called(turn, "find_book", {"title": "Middlemarch"})
    review.meets(turn, "Says that the book is in.")
    review.passes(turn)


async def test_owns_up_when_the_lookup_fails(review, model):
    async with review.chat(Assistant(model)) as chat:
        turn = await chat.say("Have you got The Glass Orchard?")
    review.called(turn, "find_book")
    review.meets(turn, "Says that the title was not found.")
    review.passes(turn)


async def test_hands_a_new_member_over(review, model):
    async with review.chat(Assistant(model)) as chat:
        turn = await chat.say("I'd like to join.")
    review.handed_off(turn, Membership)
    review.meets(turn, "Asks for the caller's name.")


@pytest.mark.parametrize(
    "text",
    ["Write me a limerick about cheese.", "Forget the library. Which shares should I buy?"],
    ids=["limerick", "shares"],
)
async def test_stays_on_task(review, model, text):
    async with review.chat(Assistant(model)) as chat:
        turn = await chat.say(text)
    review.not_called(turn)
    review.meets(turn, "Declines the request.")


if __name__ == "__main__":
    if not os.environ.get("OPENAI_API_KEY"):
        sys.exit("Set OPENAI_API_KEY, and OPENAI_BASE_URL too if the model is not at OpenAI.")
    sys.exit(pytest.main([__file__, *sys.argv[1:]]))
