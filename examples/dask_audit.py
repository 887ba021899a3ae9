"""Audit stored transcripts on a Dask cluster: python examples/dask_audit.py FILE [SCHEDULER]

Needs `pip install "dask[distributed]"`. Without a scheduler's address it starts two local workers.
Each worker takes TYPESAFE_API_KEY from its own environment; the key is never pickled.
"""

import asyncio
import json
import sys

import dask.bag
from dask.distributed import Client

from typesafe_review import Reviewer, State, default_checks

FIELDS = ("reply", "tools", "instructions", "evidence", "now")


def review_partition(lines, reviewer):
    lines = (line for line in lines if line.strip())
    results = {}

    async def work():
        for number, line in rows:
            row = json.loads(line)
            state = State.from_messages(row["messages"], **{k: row[k] for k in FIELDS if k in row})
            verdict = await reviewer.review(state)
            results[number] = {"id": row.get("id")} | verdict.to_dict()

    async def run():
        async with reviewer:
            await asyncio.gather(*(work() for _ in range(8)))

    rows = enumerate(lines)
    asyncio.run(run())
    return [results[number] for number in sorted(results)]


def main(path, scheduler=None):
    reviewer = Reviewer(checks=default_checks(), bulk=True, timeout=30)
    local = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with Client(scheduler) if scheduler else Client(**local):
        lines = dask.bag.read_text(path, encoding="utf-8-sig", blocksize="1MB")
        for result in lines.map_partitions(review_partition, reviewer).compute():
            print(json.dumps(result))


if __name__ == "__main__":
    main(*sys.argv[1:])
