"""A reconcile does not crash, even if a later one succeeds."""

from wakeline.simulation.ending import Ending
from wakeline.simulation.search.oracles.problems import Problem

SLIPS = (AttributeError, IndexError, NameError, TypeError, ZeroDivisionError)
"""Nobody raises these to ask for a retry, or to reject a value."""


def check(ending: Ending) -> list[Problem]:
    failures = ending.evidence.trace.every_failure
    slips = [each for each in failures if isinstance(each.error, SLIPS) and each.is_a_crash]
    return [Problem("it crashes, until a retry succeeds", [str(each)]) for each in slips[:1]]
