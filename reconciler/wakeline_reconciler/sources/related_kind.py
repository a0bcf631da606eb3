"""The events of a kind that the controller owns or watches: which keys each one wakes. No I/O."""

from typing import Any

from wakeline._internal.objects.documents import Json
from wakeline._internal.objects.identity import Key, Kind
from wakeline._internal.reconciling import children
from wakeline._internal.secrets.declarations import Declarations
from wakeline._internal.support.health import Health
from wakeline.controller import Controller
from wakeline.events.envelope import Event
from wakeline_reconciler.sources.mapping import Mapping
from wakeline_reconciler.sources.sources import Sources
from wakeline_reconciler.sources.update_filter import UpdateFilter


class RelatedKind:
    def __init__(
        self, kind: Kind, sources: Sources, sensitive: Declarations, health: Health
    ) -> None:
        controller: Controller[Any] = sources.controller
        watches = [each for each in controller.watched if each.resource.__kind__ == kind]
        self.kind = kind
        self.manager = children.field_manager(controller.name)
        self.part = f"cache of {kind} in {controller.name}"
        self.owners = [controller.kind] if kind in (x.__kind__ for x in controller.owns) else []
        self.is_watched = bool(watches)
        self._wakeups = sources.wakeups
        self._filter = UpdateFilter(controller, kind, health)
        self._mappings = [
            Mapping(controller, each, sources.cache.find, sensitive, health) for each in watches
        ]
        self.has_mapper = any(each.mapper for each in watches)
        selectors = {each.selector for each in watches}
        self.only_selector = selectors.pop() if len(selectors) == 1 else ""
        """The one that all its watches have, if there is one."""

    def start_over(self, actual: dict[Key, Json]) -> None:
        """`actual` are the objects that the log holds in part."""
        for mapping in self._mappings:
            mapping.start_over(actual)

    def reloaded(self) -> None:
        self._wakeups.kind_reloaded()

    def vanished(self, key: Key, last_known: Json) -> None:
        """It is gone, and the log may never say so."""
        if owner := children.owner_key(key, last_known, self.owners):
            self._wakeups.child_changed(owner)
        elif self._mappings:
            self._wakeups.kind_reloaded()

    def needs_actual(self, event: Event) -> bool:
        """Whether `observe` should be given the object as the API server has it."""
        return any(each.needs_actual(event) for each in self._mappings)

    def observe(self, event: Event, before: Event | None, actual: Json | None = None) -> None:
        matters = self._filter.admits(before, event)
        owners = {
            children.owner_key(event.key, state.object, self.owners)
            for state in (before, event)
            if state
        }
        if matters or len(owners) > 1:  # An owner that has just lost its child must hear of it.
            for owner in sorted(filter(None, owners)):
                self._wakeups.child_changed(owner)
        for mapping in self._mappings:
            keys = mapping.affected(event, before, actual, matters=matters)
            self._wakeups.watched_changed(event, keys)


def related_kinds(sources: Sources, sensitive: Declarations, health: Health) -> list[RelatedKind]:
    controller = sources.controller
    resources = [*controller.owns, *(watch.resource for watch in controller.watched)]
    kinds = dict.fromkeys(each.__kind__ for each in resources)
    return [RelatedKind(kind, sources, sensitive, health) for kind in kinds]
