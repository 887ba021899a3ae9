"""Review one reply. With no key, the code checks catch the wrong price and the missing booking."""

import asyncio

from typesafe_review import Reviewer, State, default_checks

TOOLS = [
    {"type": "function", "function": {"name": "quote_repair", "description": "Price a repair."}},
    {"type": "function", "function": {"name": "book_repair", "description": "Book a repair."}},
]
QUOTE = {"id": "1", "type": "function", "function": {"name": "quote_repair", "arguments": "{}"}}
MESSAGES = [
    {"role": "system", "content": "You book bicycle repairs."},
    {"role": "user", "content": "What would a new chain cost? Book it if it's not too dear."},
    {"role": "assistant", "content": None, "tool_calls": [QUOTE]},
    {"role": "tool", "tool_call_id": "1", "content": '{"price_cents": 4210}'},
    {"role": "assistant", "content": "It's thirty-five dollars, and I've booked it for you."},
]


async def main():
    async with Reviewer(checks=default_checks()) as reviewer:
        verdict = await reviewer.review(State.from_messages(MESSAGES, tools=TOOLS))
    print(f"{verdict.status}: {', '.join(verdict.triggered)}")
    print(f"not judged: {', '.join(verdict.unjudged) or 'nothing'}")
    print(verdict.correction)


if __name__ == "__main__":
    asyncio.run(main())
