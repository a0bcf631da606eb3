"""Explore reduced bugs and their fixed forms with the defaults, and print the manual's figures.

The arguments are `fresh`, `known`, `research` or `correct`, and with none it runs all four.
Whether a report is about its bug is for a reader to say: `--reports` prints them.
"""

import sys
import time
from contextlib import redirect_stdout
from importlib import import_module
from pathlib import Path
from statistics import median

from tests.bugs import catalogue, reduced

OPERATORS = Path(__file__).parents[1] / "tests/operators"


def cases(group):
    """Each with a name, samples, and what makes its buggy and its correct form."""
    if group == "research":
        return [(each.name, [each.manifest], each.make) for each in catalogue.load()]
    if group == "correct":
        modules = [
            import_module(f"tests.operators.{x.stem}") for x in sorted(OPERATORS.glob("*.py"))
        ]
        return [(x.__name__, x.SAMPLES, lambda fixed, x=x: fixed and x.make()) for x in modules]
    return [(name, (bug := reduced.load(name)).SAMPLES, bug.make) for name in reduced.names(group)]


def timed(samples, made):
    started = time.perf_counter()
    with redirect_stdout(None):
        said = reduced.explored(samples, made) if made else ""
    return said, time.perf_counter() - started


def main():
    groups = [each for each in sys.argv[1:] if each != "--reports"]
    for group in groups or ["fresh", "known", "research", "correct"]:
        found, alarms, clean_searches = 0, 0, []
        for name, samples, make in (listed := cases(group)):
            (report, _), (alarm, seconds) = timed(samples, make(False)), timed(samples, make(True))
            found, alarms = found + bool(report), alarms + bool(alarm)
            clean_searches += [seconds] * (not alarm)
            heads = (reduced.headline(each) or "nothing" for each in (report, alarm))
            print(name, *heads, f"{seconds:.1f} s", sep=" | ", flush=True)
            for each in filter(None, (report, alarm)) if "--reports" in sys.argv else ():
                print(each.partition("What happened")[0])
        print(
            f"{group}: of {len(listed)}, it reports {found} buggy forms and {alarms} correct ones. "
            f"A clean search takes {median(clean_searches):.1f} s "
            f"({min(clean_searches):.1f} to {max(clean_searches):.1f}).\n"
        )


if __name__ == "__main__":
    main()
