"""Explore each published bug and its fixed form with the defaults, and print the manual's table.

It exits 1 if a fixed form raises an alarm. The arguments, if any, are parts of bugs' names.
"""

import sys
import time
from contextlib import redirect_stdout

from tests.bugs import catalogue


def timed(bug, *, fixed):
    started = time.perf_counter()
    with redirect_stdout(None):
        outcome, said = catalogue.explored(bug, fixed=fixed)
    return outcome, said, time.perf_counter() - started


def main():
    alarms, whole_searches = 0, []
    for bug in catalogue.load():
        if sys.argv[1:] and not any(part in bug.name for part in sys.argv[1:]):
            continue
        outcome, _, seconds = timed(bug, fixed=False)
        cells = f"[{bug.name}]({bug.report})", bug.kind, bug.summary, outcome, f"{seconds:.1f}"
        print(f"| {' | '.join(cells)} |", flush=True)
        outcome, said, seconds = timed(bug, fixed=True)
        whole_searches.append(seconds)
        if outcome.startswith("found"):
            alarms += 1
            print(f"The fixed form of {bug.name} raises an alarm: {said}", file=sys.stderr)
    print(
        f"\n{alarms} of {len(whole_searches)} fixed forms raise an alarm. "
        f"Their searches took {min(whole_searches):.0f} to {max(whole_searches):.0f} s."
    )
    return bool(alarms)


if __name__ == "__main__":
    sys.exit(main())
