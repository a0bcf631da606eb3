"""What a simulation or a search is asked."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from wakeline.controller import Controller
from wakeline.errors import SetupError
from wakeline.simulation.incident import Incident
from wakeline.simulation.scenario import Step
from wakeline.simulation.search.invariants import Invariant


@dataclass(frozen=True)
class Question:
    """A scenario, and what it is held to."""

    steps: Sequence[Step]
    controllers: Sequence[Controller[Any]]
    invariants: Sequence[Invariant] = ()
    until: float | None = None
    incident: Incident = field(default_factory=Incident)
    source: str = "scenario"
    """How a test would spell the steps in Python."""

    def __post_init__(self) -> None:
        if any(map(inspect.iscoroutinefunction, self.invariants)):
            raise SetupError("an invariant may not do I/O: declare it with def, not async def")
