"""A controller: one kind, and the functions that look after its objects."""

import copy
import inspect
import json
import math
import re
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Self, TypeVar

from wakeline._internal.declarations import Declarations
from wakeline._internal.identity import Kind
from wakeline._internal.operations import operations
from wakeline.context import Context
from wakeline.errors import SetupError
from wakeline.resource import Resource
from wakeline.results import Poll, Result

PAUSED = "wakeline/paused"
"""No controller touches an object while this annotation of it is `true`."""

R = TypeVar("R", bound=Resource)

Handler = Callable[[R, Context], Awaitable[Result]]
ErrorHandler = Callable[[R, Exception, Context], Awaitable[None]]
Task = Callable[[Context], Awaitable[Poll | None]]


@dataclass(frozen=True)
class Periodic:
    run: Task
    every: float


Mapper = Callable[[Any], Iterable[str | tuple[str, str]]]


@dataclass(frozen=True)
class Watch:
    resource: type[Resource]
    mapper: Mapper | None
    updates: bool


class Controller(Generic[R]):
    """`name` keys the controller's stored state, so keep it stable. It defaults to the kind's.

    `owns` are the kinds of its children: a change in one reconciles its owner. `writes` are kinds
    that it changes without owning them, and `reads` kinds that it only gets or lists.
    `may_get` are kinds that it gets only where an operator grants that: no role has them.
    `services` maps a class to the object that answers `ctx.service(that_class)`.
    `fakes` maps the same classes to what makes a stand-in for a simulation.
    `settings` is JSON data, which the functions read as `ctx.settings`.
    """

    def __init__(
        self,
        resource: type[R],
        *,
        name: str | None = None,
        owns: Sequence[type[Resource]] = (),
        writes: Sequence[type[Resource]] = (),
        reads: Sequence[type[Resource]] = (),
        may_get: Sequence[type[Resource]] = (),
        finalizer: str | None = None,
        services: Mapping[type, object] | None = None,
        fakes: Mapping[type, Callable[[], object]] | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        _check_kinds(resource, *owns, *writes, *reads, *may_get)
        self.resource = resource
        self.owns, self.writes, self.reads = tuple(owns), tuple(writes), tuple(reads)
        self.may_get = tuple(may_get)
        self.watched: tuple[Watch, ...] = ()
        self.name = name or self.kind.name.lower()
        self.finalizer = finalizer or f"{self.kind.group or 'wakeline'}/{self.name}"
        self.services = dict(services or {})
        self.fakes = dict(fakes or {})
        self.settings = dict(settings or {})
        self.reconciler: Handler[R] | None = None
        self.cleaner: Handler[R] | None = None
        self.error_handler: ErrorHandler[R] | None = None
        self.tasks: dict[str, Periodic] = {}

    @property
    def kind(self) -> Kind:
        return self.resource.__kind__

    @property
    def followed(self) -> list[type[Resource]]:
        """The kinds whose changes it must hear of."""
        return [*self.owns, *(watch.resource for watch in self.watched), self.resource]

    @property
    def models(self) -> list[type[Resource]]:
        return [*self.may_get, *self.reads, *self.writes, *self.followed]

    @property
    def resources(self) -> dict[str, type[Resource]]:
        """Each kind that the controller may touch, by its path."""
        return {each.__kind__.path: each for each in self.models}

    def allows(self, verb: str, kind: Kind) -> bool:
        optional = verb == "get" and any(each.__kind__ == kind for each in self.may_get)
        return optional or verb in self.verbs(kind)

    def verbs(self, kind: Kind) -> set[str]:
        """What its RBAC role must grant on a kind."""

        def among(*resources: type[Resource]) -> bool:
            return any(each.__kind__ == kind for each in resources)

        verbs = {"get", "patch"} if kind == self.kind else set()
        if among(*self.reads, *(watch.resource for watch in self.watched)) or (
            verbs and self.tasks
        ):
            verbs |= {"get", "list"}
        if among(*self.owns, *self.writes):
            verbs |= {"get", "list", "create", "patch", "delete"}
        return verbs

    @property
    def functions(self) -> list[Callable[..., Any]]:
        handlers: tuple[Any, ...] = (self.reconciler, self.cleaner, self.error_handler)
        return [*filter(None, handlers), *(task.run for task in self.tasks.values())]

    def reconcile(self, function: Handler[R]) -> Handler[R]:
        """Register `async def (obj, ctx)`, which makes the world match the object.

        It is given the newest state, never the change, and may run at any time, more than once.
        What it changes in the object is written when it returns, and dropped if it raises.
        """
        self._check(function, "obj, ctx", taken=self.reconciler)
        self.reconciler = function
        return function

    def finalize(self, function: Handler[R]) -> Handler[R]:
        """Register `async def (obj, ctx)`, which cleans up when the object is being deleted.

        The finalizer goes on before the first reconcile, and comes off when this returns `None`.
        It also runs for an object that does not fit the model, whose `spec` is then unset.
        """
        self._check(function, "obj, ctx", taken=self.cleaner)
        self.cleaner = function
        return function

    def on_error(self, function: ErrorHandler[R]) -> ErrorHandler[R]:
        """Register `async def (obj, error, ctx)`, which puts a failure into the object's status."""
        self._check(function, "obj, error, ctx", taken=self.error_handler)
        self.error_handler = function
        return function

    def watches(
        self, resource: type[Resource], mapper: Mapper | None = None, *, updates: bool = True
    ) -> None:
        """Reconcile when an object of this kind changes; without `updates`, comes or goes.

        `mapper(obj)` says which of our objects: names in its namespace, or (namespace, name)
        pairs. Without one, it is every one in that cluster.
        """
        _check_kinds(resource)
        if inspect.iscoroutinefunction(mapper):
            raise SetupError("a mapper does no I/O: declare it with def, not async def")
        self.watched += (Watch(resource, mapper, updates),)

    def periodic(self, *, every: float) -> Callable[[Task], Task]:
        """Register `async def (ctx)`, which one worker runs every so many seconds.

        It may return `Poll` to put its next run sooner or later than that.
        """

        if not 0 < every < math.inf:
            raise SetupError("periodic(every=...) takes a number of seconds above zero")

        def register(function: Task) -> Task:
            self._check(function, "ctx", taken=self.tasks.get(function.__name__))
            self.tasks[function.__name__] = Periodic(function, every)
            return function

        return register

    def using(
        self,
        *,
        services: Mapping[type, object] | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> Self:
        """A copy with some services or settings added or replaced."""
        other = copy.copy(self)
        other.services = self.services | dict(services or {})
        other.settings = self.settings | dict(settings or {})
        other.tasks = dict(self.tasks)
        return other

    def check_wiring(self) -> None:
        """Raise what would otherwise go wrong at the first reconcile."""
        if not re.fullmatch(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", self.name):
            raise SetupError(
                f"{self.name!r} cannot name a controller: pass name=, in lower-case letters, "
                "digits and hyphens"
            )
        if self.reconciler is None:
            raise SetupError(
                f"controller {self.name} would do nothing: "
                "decorate an async function with @<controller>.reconcile"
            )
        for child in self.owns:
            if self.kind.namespaced and not child.__kind__.namespaced:
                raise SetupError(
                    f"a namespaced {self.kind.name} cannot own a cluster-scoped {child.__name__}: "
                    "move that from owns= to writes="
                )
        if len({each.__name__ for each in self.services}) < len(self.services):
            raise SetupError(f"two services of {self.name} have one name: rename a class")
        for service in self.services:
            operations(service)
        try:
            json.dumps(self.settings, allow_nan=False)
        except (TypeError, ValueError) as error:
            raise SetupError(f"the settings of {self.name} must be JSON: {error}") from None

    def _check(self, function: Callable[..., Any], parameters: str, taken: object) -> None:
        name = getattr(function, "__name__", repr(function))
        if taken is not None:
            raise SetupError(f"controller {self.name} already has a function in {name}'s place")
        try:
            inspect.signature(function).bind(*parameters.split(", "))
        except TypeError:
            pass
        else:
            if inspect.iscoroutinefunction(function):
                return
        raise SetupError(f"{name} must be declared as: async def {name}({parameters})")


def distinct(controllers: Iterable[Controller[Any]]) -> list[Controller[Any]]:
    """Each once, with its wiring checked."""
    found: dict[str, Controller[Any]] = {}
    for controller in controllers:
        controller.check_wiring()
        if found.setdefault(controller.name, controller) is not controller:
            raise SetupError(f"two controllers are named {controller.name}: pass name= to one")
    return list(found.values())


def declarations_of(controllers: Iterable[Controller[Any]]) -> Declarations:
    return Declarations(model for each in controllers for model in each.models)


def is_paused(resource: Resource) -> bool:
    return resource.metadata.annotations.get(PAUSED, "").lower() == "true"


def _check_kinds(*resources: object) -> None:
    for each in resources:
        if not (inspect.isclass(each) and hasattr(each, "__kind__")):
            raise SetupError(f"a kind must be a subclass of Resource, and {each!r} is not")
