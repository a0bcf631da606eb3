"""All that decides which keys are due, for a live worker and for a simulation alike."""

from collections.abc import Callable, Iterable
from typing import Any

from wakeline._internal.objects.identity import TASK, Key
from wakeline._internal.support.health import Health
from wakeline.controller import Controller
from wakeline_reconciler.scheduler.scheduler import Scheduler
from wakeline_reconciler.sources.object_cache import ObjectCache
from wakeline_reconciler.sources.own_kind import OwnKind
from wakeline_reconciler.sources.wakeups import Wakeups


class Sources:
    def __init__(
        self,
        controller: Controller[Any],
        scheduler: Scheduler,
        clock: Callable[[], float],
        health: Health,
    ) -> None:
        self.controller = controller
        self.cache = ObjectCache(controller.kind.api_version)
        self.own_kind = OwnKind(controller, self.cache, scheduler, clock, health)
        self.wakeups = Wakeups(self.cache, scheduler)

    def task_keys(self, clusters: Iterable[str]) -> list[Key]:
        """Each cluster has its own run of each periodic task."""
        tasks = self.controller.tasks
        return [Key(cluster, "", TASK, "", task) for cluster in clusters for task in tasks]
