"""The kinds of one cluster that this watcher is to follow, and those that it does. No I/O."""

import asyncio
import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from wakeline._internal.support.health import Health
from wakeline.kube.clusters import Source
from wakeline_watcher.reflector import part_name
from wakeline_watcher.subscriptions import Subscription

_FAILING_FOR = 5


@dataclass(frozen=True)
class Watch:
    source: Source
    subscription: Subscription

    @property
    def kind(self) -> str:
        return str(self.subscription.kind)


class Share:
    def __init__(
        self, subscriptions: Sequence[Subscription], namespace: str, health: Health
    ) -> None:
        self._health = health
        self.kinds = sorted(str(each.kind) for each in subscriptions)
        described = sorted(
            repr(
                (
                    x.kind,
                    x.selector,
                    sorted(x.sensitive),
                    x.is_controlled,
                    x.owners,
                    sorted(x.managers),
                )
            )
            for x in subscriptions
        )
        self.configuration = hashlib.sha256(repr((namespace, described)).encode()).hexdigest()
        """Only watchers that would write the same events may stand in for each other."""
        self.assigned: set[str] = set()
        self.is_decided = False
        self.has_changed = asyncio.Event()
        self.running: dict[Watch, asyncio.Task[None]] = {}

    @property
    def following(self) -> set[str]:
        """With those that it is about to start, or has yet to stop."""
        return self.assigned | {each.kind for each in self.running}

    def assign(self, kinds: Iterable[str]) -> None:
        self.is_decided = True
        if (assigned := set(kinds)) != self.assigned:
            self.assigned = assigned
            self.has_changed.set()

    def keeps_failing(self) -> bool:
        parts = (part_name(each.source, each.subscription) for each in self.running)
        return any(self._health.failing_for(part) >= _FAILING_FOR for part in parts)
