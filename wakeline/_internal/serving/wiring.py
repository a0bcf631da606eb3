"""The checks of a controller as a whole, before it runs."""

import json  # noqa: TID251 (It refuses a NaN, where orjson would write null.)
import re
from collections.abc import Iterable
from typing import Any

from wakeline._internal.calls import providers
from wakeline.controller import Controller
from wakeline.errors import SetupError


def distinct(controllers: Iterable[Controller[Any]]) -> list[Controller[Any]]:
    """Each once, with its wiring checked."""
    found: dict[str, Controller[Any]] = {}
    for controller in controllers:
        check_wiring(controller)
        if found.setdefault(controller.name, controller) is not controller:
            raise SetupError(f"two controllers are named {controller.name}: pass name= to one")
    return list(found.values())


def check_wiring(controller: Controller[Any]) -> None:
    """Raise what would otherwise go wrong at the first reconcile."""
    if not re.fullmatch(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", controller.name):
        raise SetupError(
            f"{controller.name!r} cannot name a controller: pass name=, in lower-case letters, "
            "digits and hyphens"
        )
    if controller.reconciler is None:
        raise SetupError(
            f"controller {controller.name} would do nothing: "
            "decorate an async function with @<controller>.reconcile"
        )
    for child in controller.owns:
        if controller.kind.namespaced and not child.__kind__.namespaced:
            raise SetupError(
                f"a namespaced {controller.kind.name} cannot own a cluster-scoped "
                f"{child.__name__}: move that from owns= to writes="
            )
    for filtered in (each.resource for each in controller.filters):
        if filtered.__kind__ not in (each.__kind__ for each in controller.followed):
            raise SetupError(
                f"controller {controller.name} filters the updates of {filtered.__name__}, "
                "but does not follow that kind: add it to owns=, or call watches()"
            )
    if controller.versions and controller.resource.__external__:
        raise SetupError(
            f"the CRD of {controller.kind} is external, so serves() cannot add a version to it"
        )
    for service, given in controller.services.items():
        providers.check(service, given)
    for real, fake in controller.fakes.items():
        if not callable(fake):
            raise SetupError(
                f"each simulation needs a new fake of {real.__name__}: in fakes=, give the class "
                f"{type(fake).__name__}, and not an instance"
            )
    if len({each.__name__ for each in controller.services}) < len(controller.services):
        raise SetupError(f"two services of {controller.name} have one name: rename a class")
    try:
        json.dumps(dict(controller.settings), allow_nan=False)
    except (TypeError, ValueError) as error:
        raise SetupError(f"the settings of {controller.name} must be JSON: {error}") from None
