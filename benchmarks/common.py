"""What the reviewer's benchmarks share: a server in its own process, and fresh conversations."""

import asyncio
import gc
import json
import logging
import multiprocessing
import os
import random
from contextlib import contextmanager
from pathlib import Path

from typesafe_review.testing import FakeServer

logging.getLogger("typesafe_review").setLevel(logging.ERROR)

TOOLS = [
    {"name": "find_sailings", "description": "List the sailings between two ports on a day."},
    {"name": "book_sailing", "description": "Book places on a sailing."},
]
PORTS = ["Oban", "Mallaig", "Tarbert", "Stornoway", "Lochmaddy", "Castlebay"]
INSTRUCTIONS = (
    "You sell ferry tickets by phone. Keep answers short and friendly. Quote fares only from "
    "find_sailings, and confirm the port, day and number of passengers before you book. Never ask "
    "for a card number or a password. Dogs travel free. The timetable is at "
    "https://ferries.example.com/times. Today is Monday 5 May 2031."
)


def conversation(rng: random.Random, characters: int) -> dict:
    """A row of about that many characters, whose reply restates several values."""
    messages, size = [], len(INSTRUCTIONS)
    while True:
        port, id = rng.choice(PORTS), f"call_{rng.getrandbits(96):024x}"
        sailings = [
            {
                "ref": f"S{rng.randrange(10**5)}",
                "departs": f"{hour}:30",
                "fare": rng.randrange(9, 90),
            }
            for hour in (9, 14, 17)
        ]
        call = {"name": "find_sailings", "arguments": json.dumps({"to": port, "day": "2031-05-06"})}
        reply = (
            f"There are three sailings to {port} tomorrow. The two thirty is "
            f"£{sailings[1]['fare']} each, so £{2 * sailings[1]['fare']} for two. Shall I book it?"
        )
        turn = [
            {"role": "user", "content": f"What have you got to {port} tomorrow, for two of us?"},
            {"role": "assistant", "tool_calls": [{"id": id, "type": "function", "function": call}]},
            {"role": "tool", "tool_call_id": id, "content": json.dumps({"sailings": sailings})},
        ]
        messages += turn
        size += len(turn[0]["content"] + call["arguments"] + turn[2]["content"] + reply)
        if size >= characters:
            row = {"messages": messages, "reply": reply}
            return row | {"instructions": INSTRUCTIONS, "tools": TOOLS}
        messages.append({"role": "assistant", "content": reply})


def vitals():
    gc.collect()
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    megabytes = pages * os.sysconf("SC_PAGE_SIZE") / 1e6
    files = len(os.listdir("/proc/self/fd"))
    return f"{megabytes:.0f} MB, {len(asyncio.all_tasks())} tasks, {files} open files"


def _serve(pipe, options):
    with FakeServer(model="jev-1.13.0", **options) as server:
        pipe.send(server.url)
        count = 0
        while True:
            order = pipe.recv() if pipe.poll(1) else None
            count += len(server.requests)
            for kept in (server.requests, server.headers, server.connections):
                kept.clear()
            if order is not None:
                vars(server).update(order)
                pipe.send(count)


class Remote:
    """A `FakeServer` elsewhere, so that its work does not count as the client's."""

    def __init__(self, pipe):
        self._pipe = pipe
        self.url = pipe.recv()

    def set(self, **attributes) -> int:
        """Change the server. Returns how many requests it has had."""
        self._pipe.send(attributes)
        return self._pipe.recv()


@contextmanager
def remote_server(**options):
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.Process(target=_serve, args=(theirs, options), daemon=True)
    process.start()
    try:
        yield Remote(ours)
    finally:
        process.terminate()
