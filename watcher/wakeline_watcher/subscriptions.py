"""Which kinds the watcher follows for a set of controllers, and how narrowly. No I/O."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from wakeline._internal.objects.identity import Kind
from wakeline._internal.reconciling import children
from wakeline._internal.secrets.declarations import Declarations, Path
from wakeline.controller import Controller
from wakeline.errors import SetupError
from wakeline.resource import Resource


@dataclass(frozen=True)
class Subscription:
    resource: type[Resource]
    selector: str
    sensitive: tuple[Path, ...]
    """What any controller's model of the kind declares."""
    is_controlled: bool = True
    owners: tuple[Kind, ...] = ()
    """The kinds of the controllers that own it."""
    managers: frozenset[str] = frozenset()
    """The field managers of the controllers that have it in their caches."""

    @property
    def kind(self) -> Kind:
        return self.resource.__kind__


def subscriptions(
    controllers: Sequence[Controller[Any]], declared: Declarations, installation: str, selector: str
) -> list[Subscription]:
    # The controlled come last, so that theirs is the model which the cluster must serve.
    followed = [r for c in controllers for r in c.followed] + [c.resource for c in controllers]
    by_name = {(each.__kind__.group, each.__kind__.name): each for each in followed}
    if len({each.__kind__ for each in followed}) > len(by_name):
        raise SetupError("two models of one kind differ in version, plural or scope: use one")
    found = []
    for resource in by_name.values():
        kind = resource.__kind__
        owning = [c for c in controllers if any(r.__kind__ == kind for r in c.owns)]
        controlled = any(c.kind == kind for c in controllers)
        watches = [w for c in controllers for w in c.watched if w.resource.__kind__ == kind]
        if selector and controlled and (owning or watches):
            raise SetupError(
                f"--selector would hide {kind} from a controller that follows them all"
            )
        wanted = {watch.selector for watch in watches}
        if owning:
            wanted.add(f"{children.LABEL}={installation}")
        # A selector has no "or", so several of them mean the whole kind.
        narrowed = selector if controlled else wanted.pop() if len(wanted) == 1 else ""
        watching = [c for c in controllers if any(w in watches for w in c.watched)]
        found.append(
            Subscription(
                resource,
                narrowed,
                declared.of(kind),
                is_controlled=controlled,
                owners=tuple(sorted({c.kind for c in owning}, key=str)),
                managers=frozenset(children.field_manager(c.name) for c in owning + watching),
            )
        )
    return found
