"""Whole commands, start-up included: replaying a long log, and exploring a VM's life."""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.rig import spread
from tests.support.site import WAKELINE

ROOT = Path(__file__).parents[1]


def seconds(*words: object) -> float:
    started = time.perf_counter()
    subprocess.run([*WAKELINE, *map(str, words)], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--copies", type=int, default=5000, help="of the tests' incident")
    given = parser.parse_args()
    header, *body, end = (ROOT / "tests/fixtures/incident-1.jsonl").read_bytes().splitlines(True)
    count = given.copies * sum(b'"record":"reconcile"' in line for line in body)
    with tempfile.TemporaryDirectory() as folder:
        (log := Path(folder) / "log.jsonl").write_bytes(
            header + b"".join(body) * given.copies + end
        )
        rates = [count / seconds("replay", log) for _ in range(given.rounds)]
    times = [seconds("replay", ROOT / "examples/vm-life.yaml", "--explore") for _ in rates]
    print(f"reconciles replayed a second, of {count:,}: {spread(rates, 0)}")
    print(f"seconds to explore a VM's life: {spread(times)}")


if __name__ == "__main__":
    main()
