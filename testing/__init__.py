"""Testing a controller: replay a log, simulate a scenario, or search it for faults.

Each function raises `AssertionError`, with the whole story, when the controller does not pass.
None needs a server. The pytest fixture `wakeline_stack` gives real ones.
"""

from wakeline.replay.simulation import Ending
from wakeline.testing.offline import deleted, explore, replay, simulate

__all__ = ["Ending", "deleted", "explore", "replay", "simulate"]
