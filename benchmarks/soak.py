"""200 conversations through mixed faults, on Linux: python benchmarks/soak.py [SECONDS]"""

import asyncio
import random
import sys
import time
from collections import Counter

from common import INSTRUCTIONS, TOOLS, conversation, remote_server, vitals
from typesafe_review import Reviewer, SystemOneJudge, default_checks
from typesafe_review.adapters.callable import reviewed
from typesafe_review.testing import FAULTS

_rng = random.Random(4)


def fault(number):
    """One request in ten goes wrong, and all do for 8 s of each minute."""
    if time.monotonic() % 60 < 8:
        return _rng.choice(["hang", "reset", "overloaded"])
    return _rng.choice(FAULTS) if _rng.random() < 0.1 else None


def answers(request):
    return {"unsupported_claim": float(_rng.random() < 0.05)}


async def main(url, seconds):
    counts, reasons = Counter(), Counter()

    async def generate(messages, chat, reply):
        counts["drafts"] += 1
        for word in reply.split(" "):
            await asyncio.sleep(0.03)
            yield f"{word} "

    def count(verdict):
        counts["verdicts"] += 1
        counts["rejected"] += verdict.rejected
        reasons.update({reason.value for reason in verdict.unjudged.values()})

    async def talk(chat, reviewer):
        reply = reviewed(
            generate, reviewer, conversation="chat", instructions=INSTRUCTIONS, tools=TOOLS
        )
        while time.monotonic() < end:
            await asyncio.sleep(_rng.uniform(0, 6))
            row = conversation(_rng, _rng.randrange(1000, 8000))
            assert [text async for text in reply(row["messages"], chat, row["reply"])]
            counts["turns"] += 1

    judge, end = SystemOneJudge(base_url=url), time.monotonic() + seconds
    gating = default_checks(gated={"unsupported_claim", "invented_value"})
    async with (
        Reviewer(default_checks(), judge=judge, on_verdict=count) as observer,
        Reviewer(gating, judge=judge, on_verdict=count) as gate,
        asyncio.TaskGroup() as group,
    ):
        for chat in range(200):
            group.create_task(talk(chat, gate if chat % 2 else observer))
        while time.monotonic() < end:
            await asyncio.sleep(min(60, seconds))
            print(f"{counts['turns']:>6} turns: {vitals()}", flush=True)
    print(f"closed: {vitals()}\n{dict(counts)}\nunjudged: {dict(reasons)}")
    assert counts["drafts"] == counts["verdicts"]


if __name__ == "__main__":
    with remote_server(answers=answers, fault=fault, delay=0.2) as server:
        asyncio.run(main(server.url, float(sys.argv[1]) if sys.argv[1:] else 600))
