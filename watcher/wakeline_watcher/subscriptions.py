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
    owners: tuple[Kind, ...]
    """The kinds that are woken by a change in their children of this kind."""
    is_optional: bool = False
    """Whether the watcher is ready without its CRD, and without the right to watch it."""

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
        owners = tuple(c.kind for c in controllers if kind in (r.__kind__ for r in c.owns))
        controlled = any(c.kind == kind for c in controllers)
        watches = [w for c in controllers for w in c.watched if w.resource.__kind__ == kind]
        if selector and controlled and (owners or watches):
            raise SetupError(
                f"--selector would hide {kind} from a controller that follows them all"
            )
        wanted = {watch.selector for watch in watches}
        if owners:
            wanted.add(f"{children.LABEL}={installation}")
        # A selector has no "or", so several of them mean the whole kind.
        narrowed = selector if controlled else wanted.pop() if len(wanted) == 1 else ""
        followers = (c for c in controllers if kind in (r.__kind__ for r in c.followed))
        is_optional = all(resource in each.request_kinds for each in followers)
        found.append(Subscription(resource, narrowed, declared.of(kind), owners, is_optional))
    return found
