"""`typesafe-review check` with no judge: rows a second, cores kept busy, and peak memory.

python benchmarks/check_rows.py [ROWS ...]
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from multiprocessing import Process
from pathlib import Path

COMMAND = [sys.executable, "-m", "typesafe_review", "check", "--json"]


def write_rows(path: Path, count: int, characters: int) -> None:
    """Every row is different, so that no cache can help."""
    from common import conversation

    rng = random.Random(count)
    with path.open("w") as file:
        for id in range(count):
            file.write(json.dumps({"id": id, **conversation(rng, characters)}) + "\n")


def measure(path: Path, count: int, workers: int) -> str:
    started = time.perf_counter()
    command = [*COMMAND, "--workers", str(workers), path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        seen = 0
        for line in process.stdout:
            assert line.startswith(b'{"id": %d,' % seen), "out of order"
            seen += 1
        usage = os.wait4(process.pid, 0)[2]  # the workers' usage is included
    assert seen == count
    seconds = time.perf_counter() - started
    cpu = usage.ru_utime + usage.ru_stime
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return (
        f"{count:>10,} {workers:>8} {seconds:>8.2f} {count / seconds:>8,.0f} "
        f"{cpu / count * 1000:>11.2f} {cpu / seconds:>6.2f} {megabytes:>19.0f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", type=int, default=[10, 100_000, 1_000_000])
    parser.add_argument("--characters", type=int, default=500, help="of text in each row")
    parser.add_argument("--workers", nargs="+", type=int, default=[1, os.cpu_count()])
    arguments = parser.parse_args()
    print("      rows  workers  seconds   rows/s  CPU ms/row  cores  largest process MB")
    with tempfile.TemporaryDirectory() as folder:
        for count in arguments.rows:
            # Written elsewhere, since a child's peak memory starts from its parent's.
            path = Path(folder, "rows.jsonl")
            writer = Process(target=write_rows, args=(path, count, arguments.characters))
            writer.start()
            writer.join()
            for workers in arguments.workers:
                print(measure(path, count, workers), flush=True)


if __name__ == "__main__":
    main()
