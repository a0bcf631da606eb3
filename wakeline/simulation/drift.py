"""An outside system goes back to how it was before the last step, and nobody is told."""

import asyncio
from functools import partial

from wakeline._internal.objects.documents import Json
from wakeline.simulation.faults import Schedule
from wakeline.simulation.manager import SimulatedManager
from wakeline.simulation.pacing import BRIEFLY, Pacer
from wakeline.simulation.scenario import Step


class Drift:
    def __init__(self, manager: SimulatedManager, schedule: Schedule, pacer: Pacer) -> None:
        self._manager = manager
        self._schedule = schedule
        self._pacer = pacer
        self._before: dict[str, tuple[object, Json]] = {}
        """By service: a summary of its fake, and a copy."""
        self.is_noticed = False
        """The controller has been told of the drift, or its poll has not so much as asked."""

    def note_step(self, step: Step) -> None:
        """A deletion is not undone: no controller could know of what came back."""
        states = self._manager.trace.fake_states if step.action in ("create", "patch") else {}
        copies = ((name, state.summary(), state.copy()) for name, state in states.items())
        self._before = {name: (summary, copy) for name, summary, copy in copies if copy}

    async def offer(self) -> None:
        """Only a controller with a timer claims to look after the outside system."""
        trace = self._manager.trace
        for service, (summary, copy) in self._before.items() if self._manager.timers else ():
            state = trace.fake_states[service]
            if summary == state.summary():
                continue
            if self._schedule.strike("service", partial(str, service), service, ["drift"]):
                await self._reconcile_all()  # For the answers as they are before.
                state.restore(copy)
                trace.note_drift()
                trace.timeliness.note_outside_change()
                await self._reconcile_all()
                polls = (trace.conduct.last[key] for key in self._manager.polling)
                is_blind = any(not (each.reads or each.called) for each in polls)
                self.is_noticed = is_blind or trace.conduct.has_a_new_answer
                await self._pacer.pass_time()

    async def _reconcile_all(self) -> None:
        self._manager.stop_worker()
        self._manager.start_worker()
        await asyncio.sleep(BRIEFLY)
