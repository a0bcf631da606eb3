"""Testing a controller: replay a log, simulate a scenario, or search it for faults.

Each function raises `AssertionError`, with the whole story, when the controller does not pass.
None needs a server. The pytest fixture `wakeline_stack` gives real ones.
"""

from typing import TYPE_CHECKING

from wakeline._internal.support import lazy

if TYPE_CHECKING:
    from wakeline.simulation.ending import Ending
    from wakeline.testing.fakes import compare_fake, stub
    from wakeline.testing.offline import (
        SimulationWarning,
        deleted,
        explore,
        failing,
        neighbour,
        recovered,
        replay,
        settled,
        simulate,
    )

__all__ = [
    "Ending",
    "SimulationWarning",
    "compare_fake",
    "deleted",
    "explore",
    "failing",
    "neighbour",
    "recovered",
    "replay",
    "settled",
    "simulate",
    "stub",
]

if not TYPE_CHECKING:  # Pytest imports this package in every run, for its plugin.
    __getattr__ = lazy.finder(__name__, __all__, ["testing.offline", "testing.fakes"])
