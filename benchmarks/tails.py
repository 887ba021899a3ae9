"""Slow answers and an outage, beside the official SDK: python benchmarks/tails.py"""

import asyncio
import random
import statistics
import time
from contextlib import suppress

from typesafe_sdk import AsyncTypeSafeClient, TypeSafeError

from common import conversation, remote_server
from review_cpu import request_for
from typesafe_review import Reviewer, State, SystemOneJudge, default_checks

CONVERSATIONS, TURNS = 20, 100
ROW = conversation(random.Random(2), 2400)
_rng = random.Random(3)


def usual_or_stalled(number):
    return _rng.uniform(0.1, 0.4) + 2 * (_rng.random() < 0.05)


async def timed(call):
    started = time.perf_counter()
    judged = await call()
    return time.perf_counter() - started, judged


async def tails(name, call, server):
    async def talk():
        return [await timed(call) for _ in range(TURNS)]

    before = server.set(delay=usual_or_stalled)
    talks = await asyncio.gather(*(talk() for _ in range(CONVERSATIONS)))
    seconds, judged = zip(*(turn for turns in talks for turn in turns), strict=True)
    requests = server.set() - before
    cuts = statistics.quantiles(seconds, n=100)
    print(
        f"{name:<9} p50 {cuts[49]:.2f} s, p99 {cuts[98]:.2f} s, "
        f"{requests / len(seconds):.3f} requests a turn, {statistics.mean(judged):.2%} judged"
    )
    return cuts[98]


async def outage(name, call, server, fault):
    server.set(fault=fault, delay=0.1)
    waits = []
    for _ in range(20):
        waits.append((await timed(call))[0])
        await asyncio.sleep(0.25)
    server.set(fault=None)
    recovered = time.perf_counter()
    while not await call():  # noqa: ASYNC110
        await asyncio.sleep(0.1)
    print(
        f"{name:<9} {fault}: turns 1-3 wait up to {max(waits[:3]):.2f} s, later ones up to "
        f"{max(waits[3:]) * 1000:.1f} ms; judged {time.perf_counter() - recovered:.1f} s after"
    )


async def main(server):
    view, _, wire = request_for(ROW)
    checks = default_checks(gated={"unsupported_claim"})
    async with (
        Reviewer(checks, judge=SystemOneJudge(base_url=server.url)) as reviewer,
        AsyncTypeSafeClient(api_key="dummy", base_url=server.url) as sdk,
    ):

        async def ours():
            return (await reviewer.review(State.from_messages(**ROW))).evaluated

        async def theirs():
            with suppress(TypeSafeError):
                return bool(await sdk.system_one(view, wire))
            return False

        p99 = [await tails("SDK", theirs, server), await tails("reviewer", ours, server)]
        print(f"p99: {p99[1] / p99[0]:.2f} x SDK\n")
        await outage("SDK", theirs, server, "overloaded")
        for fault in ("overloaded", "hang"):
            await outage("reviewer", ours, server, fault)


if __name__ == "__main__":
    with remote_server() as remote:
        asyncio.run(main(remote))
