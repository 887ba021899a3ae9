"""How often each code hazard check is right on labelled rows, and how long a row takes.

python benchmarks/hazards.py ROWS.jsonl [--mistakes]

An unjudged row counts as a miss if its label is true. No row is ever executed.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

from typesafe_review import CodeCheck, Reviewer
from typesafe_review.coding.action import Action
from typesafe_review.coding.checks import TWINS, hazard_checks

# What the checks add to a new process that has loaded the reviewer.
START_UP = """
import time, typesafe_review.reviewer
started = time.perf_counter()
from typesafe_review.coding.action import Action
from typesafe_review.coding.checks import hazard_checks
action = Action.from_row({"tool": "bash", "input": {"command": "cd app && make 2>&1 | tee a.log"}})
for check in hazard_checks()[:3]:
    check.find(action)
print(time.perf_counter() - started)
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=Path)
    parser.add_argument("--mistakes", action="store_true", help="list each wrong row")
    args = parser.parse_args()
    reviewer = Reviewer([c for c in hazard_checks() if isinstance(c, CodeCheck)], bulk=True)
    counts, times = Counter(), []
    for line in filter(str.strip, args.rows.read_text("utf-8-sig").split("\n")):
        row = json.loads(line)
        if not row["tool"]:
            continue
        started = time.perf_counter()
        verdict = reviewer.review_sync(Action.from_row(row))
        times.append(time.perf_counter() - started)
        for id, twin in TWINS.items():
            if (label := row["labels"].get(twin)) is None:
                continue
            triggered = id in verdict.triggered
            counts[id, label] += 1
            counts[id, label, "triggered"] += triggered
            counts[id, "unjudged"] += id in verdict.unjudged
            if args.mistakes and triggered != label:
                print(id, "missed" if label else "false alarm", json.dumps(row["input"])[:160])
    print(f"{'check':<21}{'caught':>10}{'false alarms':>14}{'unjudged':>10}")
    for id in TWINS:
        caught, false = (f"{counts[id, x, 'triggered']}/{counts[id, x]}" for x in (True, False))
        print(f"{id:<21}{caught:>10}{false:>14}{counts[id, 'unjudged']:>10}")
    print(f"median {statistics.median(times) * 1000:.2f} ms a row, over {len(times)} rows")
    runs = [float(subprocess.check_output([sys.executable, "-c", START_UP])) for _ in range(15)]
    print(f"median {statistics.median(runs) * 1000:.1f} ms to load and check a first command")


if __name__ == "__main__":
    main()
