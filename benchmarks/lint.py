"""The lint's wall time one request at a time, concurrently, and from its cache.

python benchmarks/lint.py FOLDER

The judge is scripted, on loopback, and takes 100 ms to answer.
"""

import os
import subprocess
import sys
import tempfile
import time

from common import remote_server

RUNS = {
    "one at a time": ["--concurrency", "1", "--no-cache"],
    "first run": [],
    "second run": [],
}


def main(folder):
    with remote_server(delay=0.1) as server, tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"TYPESAFE_BASE_URL": server.url, "XDG_CACHE_HOME": cache}
        for name, options in RUNS.items():
            command = [sys.executable, "-m", "typesafe_review", "lint", folder, *options]
            before, started = server.set(), time.perf_counter()
            done = subprocess.run(command, env=environment, capture_output=True, text=True)
            seconds = time.perf_counter() - started
            totals = (done.stdout or done.stderr).splitlines()[-1]
            print(f"{name:<14}{seconds:7.2f} s {server.set() - before:5} requests  {totals}")


if __name__ == "__main__":
    main(sys.argv[1])
