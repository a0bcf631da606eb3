"""A controller: one kind, and the functions that look after its objects."""

import copy
import math
import re
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

from wakeline._internal.models import model_paths
from wakeline._internal.objects import selectors
from wakeline._internal.objects.documents import Json
from wakeline._internal.objects.identity import Kind
from wakeline._internal.reconciling.facts import ControllerFacts
from wakeline._internal.reconciling.registrations import (
    Filter,
    History,
    Mapper,
    Predecessor,
    Retention,
    Version,
    Watch,
    Webhook,
    check_kinds,
    check_signature,
    name_of,
    require_plain,
    webhook,
)
from wakeline._internal.secrets.declarations import Declarations
from wakeline.context import Context
from wakeline.errors import SetupError
from wakeline.resource import Metadata, Resource
from wakeline.results import Poll, Result

PAUSED = "wakeline/paused"
"""No controller touches an object while this annotation of it is `true`."""

CREATED_SUBRESOURCES = ("eviction", "binding", "token")
"""These are posted to. Any other is read and patched."""

_MAPPINGS = ("subresources", "services", "fakes", "settings", "tasks")

R = TypeVar("R", bound=Resource)
K = TypeVar("K", bound=Resource)

Handler = Callable[[R, Context], Awaitable[Result]]
ErrorHandler = Callable[[R, Exception, Context], Awaitable[None]]
Task = Callable[[Context], Awaitable[Poll | None]]


@dataclass(frozen=True)
class Periodic:
    run: Task
    every: float


Stamper = Callable[[Metadata], Mapping[str, str]]
Defaulter = TypeVar("Defaulter", bound=Callable[..., Awaitable[None] | None])
_Warnings = Iterable[str] | bool | None
Validator = TypeVar("Validator", bound=Callable[..., Awaitable[_Warnings] | _Warnings])


class Controller(Generic[R]):
    """The controller of one kind. Register its functions with the decorators below.

    :param resource: The kind that it reconciles.
    :param name: Its stored state is kept under this name, so do not change it later. It defaults
        to the kind's name in lower case.
    :param owns: The kinds of its children. A change in a child reconciles its owner.
    :param writes: Kinds that it changes without owning them.
    :param reads: Kinds that it only gets or lists.
    :param may_get: Kinds that it may get, but that the generated RBAC does not grant. An
        administrator grants them where they are wanted.
    :param subresources: The subresources that it uses of other objects, as in
        `{Deployment: ["scale", "status"]}`.
    :param finalizer: The finalizer's name, which objects carry, so do not change it later. It
        defaults to `<group>/<name>`.
    :param services: Maps a class to the instance that `ctx.service(that_class)` calls, or to an
        async context manager function that yields it. Only a worker enters that, once.
    :param fakes: For simulations. Maps the same classes to a function that makes a fake. Maps a
        function of `ctx.call` to one that replaces it, or to a class with a method of its name.
        Whatever has no fake gets a stub.
    :param settings: JSON data, which the functions read as `ctx.settings`. It is recorded with each
        reconcile, so keep secrets in a service instead.

    Once it runs, it can no longer be changed.
    """

    _is_frozen = False

    def __init__(
        self,
        resource: type[R],
        *,
        name: str | None = None,
        owns: Sequence[type[Resource]] = (),
        writes: Sequence[type[Resource]] = (),
        reads: Sequence[type[Resource]] = (),
        may_get: Sequence[type[Resource]] = (),
        subresources: Mapping[type[Resource], Sequence[str]] | None = None,
        finalizer: str | None = None,
        services: Mapping[type, object] | None = None,
        fakes: Mapping[Any, Callable[..., object]] | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        check_kinds(resource, *owns, *writes, *reads, *may_get, *(subresources or ()))
        self.resource = resource
        self.owns, self.writes, self.reads = tuple(owns), tuple(writes), tuple(reads)
        self.may_get = tuple(may_get)
        self.subresources = {
            kind: (names,) if isinstance(names, str) else tuple(names)
            for kind, names in (subresources or {}).items()
        }
        self.watched: tuple[Watch, ...] = ()
        self.filters: tuple[Filter, ...] = ()
        self.versions: tuple[Version, ...] = ()
        self.histories: tuple[History, ...] = ()
        self.retentions: tuple[Retention, ...] = ()
        self.ignored: tuple[str, ...] = ()
        self.has_independent_objects = True
        self.stamper: Stamper | None = None
        self.defaulter: Webhook | None = None
        self.validator: Webhook | None = None
        self.deletion_validator: Webhook | None = None
        self.predecessor: Predecessor | None = None
        self.name = name or self.kind.name.lower()
        """As it appears in `wakeline status`, in log lines and in metrics."""
        self.finalizer = finalizer or f"{self.kind.group or 'wakeline'}/{self.name}"
        self.services = dict(services or {})
        self.fakes: dict[Any, Callable[..., object]] = dict(fakes or {})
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
    def requests(self) -> list[type[Resource]]:
        """The watched kinds that ask it for something."""
        return [watch.resource for watch in self.watched if watch.is_request]

    @property
    def models(self) -> list[type[Resource]]:
        return [*self.may_get, *self.subresources, *self.reads, *self.writes, *self.followed]

    @property
    def resources(self) -> dict[str, type[Resource]]:
        """Each kind that the controller may touch, by its path."""
        return {each.__kind__.path: each for each in self.models}

    @property
    def admission_webhooks(self) -> list[Webhook]:
        return [*filter(None, (self.defaulter, self.validator, self.deletion_validator))]

    @property
    def has_reading_webhook(self) -> bool:
        return any(each.takes_context for each in self.admission_webhooks)

    @property
    def former_finalizers(self) -> tuple[str, ...]:
        given = self.predecessor.finalizers if self.predecessor else ()
        return tuple(each for each in given if each != self.finalizer)

    def holds(self, finalizers: Collection[str]) -> bool:
        """Whether an object with these finalizers waits for this controller."""
        return self.finalizer in finalizers or any(x in finalizers for x in self.former_finalizers)

    def facts(self) -> ControllerFacts:
        """For a context."""
        verbs = {each.__kind__: frozenset(self.verbs(each.__kind__)) for each in self.models}
        for each in self.may_get:
            verbs[each.__kind__] |= {"get"}
        declared = {(x.__kind__, name) for x, names in self.subresources.items() for name in names}
        subresources = frozenset({(self.kind, "status"), *declared})
        return ControllerFacts(self.name, self.owns, verbs, subresources)

    def freeze(self) -> None:
        """Its watches, roles and records are made from it as it is now."""
        vars(self).update({name: MappingProxyType(dict(vars(self)[name])) for name in _MAPPINGS})
        vars(self)["_is_frozen"] = True

    if not TYPE_CHECKING:  # Type checkers would then let any name pass.

        def __setattr__(self, name, value):
            if self._is_frozen:
                raise SetupError(
                    f"controller {self.name} is running, and can no longer be changed: "
                    "do this before it starts, or to a copy from using()"
                )
            super().__setattr__(name, value)

    def verbs(self, kind: Kind) -> set[str]:
        """What its RBAC role must grant on a kind."""

        def among(*resources: type[Resource]) -> bool:
            return any(each.__kind__ == kind for each in resources)

        verbs = {"get", "patch"} if kind == self.kind else set()
        lists_its_own = kind == self.kind and (self.tasks or self.has_reading_webhook)
        if lists_its_own or among(*self.reads, *(watch.resource for watch in self.watched)):
            verbs |= {"get", "list"}
        if among(*self.subresources):
            verbs |= {"get"}
        if among(*self.requests):
            # Some clusters let only those who may delete an object give it an owner.
            verbs |= {"create", "patch", "delete"}
        if among(*self.owns, *self.writes):
            verbs |= {"get", "list", "create", "patch", "delete"}
        if among(*self.owns, *(watch.resource for watch in self.watched)):
            verbs |= {"watch"}  # For a moment, when a worker takes a partition over.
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
        self,
        resource: type[Resource],
        mapper: Mapper | None = None,
        *,
        updates: bool = True,
        named_by: str = "",
        selector: str = "",
    ) -> None:
        """Reconcile our objects when an object of another kind changes.

        With neither `mapper` nor `named_by`, every one of our objects in that cluster is
        reconciled.

        :param resource: The other kind.
        :param mapper: A function that takes the changed object, and says which of ours it
            concerns. It returns names in the same namespace, `(namespace, name)` pairs, or
            `Matching(...)`.
        :param updates: With `False`, only creations and deletions count.
        :param named_by: The path of our field that holds the other object's name, such as
            `"spec.secretName"`.
        :param selector: A label selector. Objects that do not match it are ignored.
        """
        check_kinds(resource)
        require_plain(mapper, "a mapper")
        if mapper and named_by:
            raise SetupError("watches() takes a mapper or named_by=, not both")
        try:
            selectors.parse(selector)
            if named_by:
                model_paths.check(self.resource, named_by)
        except ValueError as error:
            raise SetupError(str(error)) from None
        self.watched += (Watch(resource, mapper, updates, selector, named_by),)

    def takes_requests(self, resource: type[Resource], mapper: Mapper) -> None:
        """Declare a kind whose objects ask for something once, such as a backup or a restart.

        It is watched, and `mapper` says which of our objects a request is for. The controller may
        also create, patch and delete requests, and write their status. It waits for their CRD.
        `explore` knows that a request is met with things as they are at the time.
        """
        self.watches(resource, mapper)
        self.watched = (*self.watched[:-1], replace(self.watched[-1], is_request=True))
        declared = self.subresources.get(resource, ())
        self.subresources = self.subresources | {resource: (*declared, "status")}

    def stamp(self, function: Stamper) -> Stamper:
        """Register `def (metadata)`, which returns annotations that the object must have.

        They are written before any effect, with Wakeline's own first write of the object. Use it
        for an identity that must be in a backup before anything is made under it.
        """
        self._check(function, "metadata", taken=self.stamper, is_async=False)
        self.stamper = function
        return function

    def lacking_stamps(self, metadata: Json) -> dict[str, str]:
        if self.stamper is None:
            return {}
        wanted = self.stamper(Metadata.model_validate(metadata)).items()
        return dict(wanted - (metadata.get("annotations") or {}).items())

    def filter_updates(self, resource: type[K], *predicates: Callable[[K, K], bool]) -> None:
        """An update of this kind counts only if some `predicate(old, new)` is true.

        The kind is the controller's own, an owned or a watched one.
        """
        check_kinds(resource)
        if not predicates:
            raise SetupError("filter_updates() needs a predicate, such as generation_changed")
        for each in predicates:
            require_plain(each, "a predicate")
        self.filters += tuple(Filter(resource, each) for each in predicates)

    def default(self, function: Defaulter) -> Defaulter:
        """Register `def (obj)`, a webhook that fills in an object before it is stored.

        As `async def (obj, ctx)`, it can read other objects through a `WebhookContext`.
        """
        self._require_free(function, taken=self.defaulter)
        self.defaulter = webhook(function, "obj")
        return function

    def validate(self, function: Validator) -> Validator:
        """Register `def (obj, old)`, a webhook that raises `Denied` to refuse an object.

        `old` is `None` at creation. It may return warnings, which kubectl prints. As
        `async def (obj, old, ctx)`, it can read other objects through a `WebhookContext`.
        """
        self._require_free(function, taken=self.validator)
        self.validator = webhook(function, "obj, old")
        return function

    def validate_deletion(self, function: Validator) -> Validator:
        """Register `def (obj)` or `async def (obj, ctx)`, which raises `Denied` to keep an object.

        It also runs for an object that does not fit the model, whose `spec` is then unset.
        """
        self._require_free(function, taken=self.deletion_validator)
        self.deletion_validator = webhook(function, "obj")
        return function

    def takes_over(
        self, *, finalizers: Sequence[str] = (), field_managers: Sequence[str] = ()
    ) -> None:
        """Take over the objects of an earlier operator. `wakeline preview` names both lists.

        The CRD then also keeps the fields of a status that the model lacks.

        :param finalizers: Each counts as our own, so `finalize` runs for it. The first reconcile
            replaces it with ours.
        :param field_managers: The children that these have written become ours, as if `ensure`
            had made them.
        """
        if any(isinstance(each, str) for each in (finalizers, field_managers)):
            raise SetupError('takes_over() takes lists, as in finalizers=["example.com/a"]')
        self.predecessor = (self.predecessor or Predecessor()).plus(finalizers, field_managers)

    def serves(
        self,
        version: type[K],
        *,
        to_hub: Callable[[K], R] | None = None,
        from_hub: Callable[[R], K] | None = None,
        deprecated: bool | str = False,
    ) -> None:
        """Put another version of the kind into its CRD.

        The controller's own version is the hub: it is the one that is stored and reconciled.
        The two functions convert, and need not copy the metadata. `deprecated` may be a warning.
        """
        check_kinds(version)
        known = [self.kind, *(each.resource.__kind__ for each in self.versions)]
        is_same_kind = replace(version.__kind__, version=self.kind.version) == self.kind
        if not is_same_kind or version.__kind__ in known:
            raise SetupError(
                f"{version.__name__} is not another version of {self.kind}: declare it with the "
                f'same group, plural and scope, kind="{self.kind.name}", and a version of its own'
            )
        if (to_hub is None) != (from_hub is None):
            raise SetupError("a conversion goes both ways: pass to_hub= and from_hub=")
        for function in (to_hub, from_hub):
            require_plain(function, "a conversion")
        self.versions += (Version(version, to_hub, from_hub, deprecated),)

    def depends_on_history(self, subject: type, *paths: str) -> None:
        """Tell `explore` about state that may correctly differ from that of a fresh install.

        `subject` is a kind, with the `paths` of some fields or else as a whole. It may also be a
        service's class, with the names of some attributes of its fake or else as a whole. If you
        name a field that users write, all the consequences of editing it are accepted. This has
        no effect in production.
        """
        if not all(isinstance(each, str) for each in paths):
            raise SetupError('pass each path as a separate string, such as "spec.size"')
        if not self._is_a_service(subject):
            check_kinds(subject)
            try:
                for path in paths:  # As a report spells it, which has indexes and types.
                    model_paths.check(subject, re.sub(r"\[\d+\]|(?<=\.conditions)\..*", "", path))
            except ValueError as error:
                raise SetupError(str(error)) from None
        self.histories += (History(subject, tuple(x.removeprefix(".") for x in paths)),)

    def leaves_behind(
        self, subject: type, *, named: str = "*", when: Callable[[R], object] | None = None
    ) -> None:
        """Tell `explore` and `simulate` about something that is meant to outlive its object.

        This has no effect in production.

        :param subject: A kind, or a service's class.
        :param named: Only the objects whose names match this, or such things in the fake, as a
            report spells them. `*` stands for any text.
        :param when: Only if this is true of our object, as in `lambda db: db.spec.keep_data`.
        """
        if not self._is_a_service(subject):
            check_kinds(subject)
        require_plain(when, "when=")
        self.retentions += (Retention(subject, named, when),)

    def ignores(self, *paths: str) -> None:
        """Tell `explore` that these fields of our kind are for others to read, as `"spec.team"`.

        This has no effect in production.
        """
        try:
            for path in paths:
                model_paths.check(self.resource, path)
        except ValueError as error:
            raise SetupError(str(error)) from None
        self.ignored += tuple(each.removeprefix(".") for each in paths)

    def depends_on_neighbours(self) -> None:
        """Tell `explore` to make no second object of our kind, as for a singleton.

        This has no effect in production.
        """
        self.has_independent_objects = False

    def periodic(self, *, every: float) -> Callable[[Task], Task]:
        """Register `async def (ctx)`, which one worker runs every so many seconds.

        It may return `Poll` to put its next run sooner or later than that.
        """

        if not 0 < every < math.inf:
            raise SetupError("periodic(every=...) takes a number of seconds above zero")

        def register(function: Task) -> Task:
            self._check(function, "ctx", taken=self.tasks.get(function.__name__))
            self.tasks = self.tasks | {function.__name__: Periodic(function, every)}
            return function

        return register

    def using(
        self,
        *,
        services: Mapping[type, object] | None = None,
        fakes: Mapping[Any, Callable[..., object]] | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> Self:
        """Return a copy of the controller, with some services, fakes or settings replaced."""
        other = copy.copy(self)
        vars(other)["_is_frozen"] = False
        other.services = self.services | dict(services or {})
        other.fakes = self.fakes | dict(fakes or {})
        other.settings = self.settings | dict(settings or {})
        other.tasks = dict(self.tasks)
        return other

    def _is_a_service(self, subject: type) -> bool:
        """The fake of some functions stands for them."""
        return subject in (*self.services, *self.fakes, *self.fakes.values())

    def _check(
        self, function: Callable[..., Any], parameters: str, taken: object, is_async: bool = True
    ) -> None:
        self._require_free(function, taken)
        check_signature(function, parameters, is_async=is_async)

    def _require_free(self, function: Callable[..., Any], taken: object) -> None:
        if taken is not None:
            raise SetupError(
                f"controller {self.name} already has such a function: "
                f"remove it, or {name_of(function)}"
            )


def declarations_of(controllers: Iterable[Controller[Any]]) -> Declarations:
    listed = list(controllers)
    versions = [version.resource for each in listed for version in each.versions]
    declared = Declarations([*(model for each in listed for model in each.models), *versions])
    for version in versions:
        declared.add_remainders(version)
    return declared


def is_paused(resource: Resource) -> bool:
    """Whether it has the annotation `wakeline/paused`. A periodic task should leave it alone."""
    return has_pause(resource.metadata.annotations)


def has_pause(annotations: Mapping[str, str]) -> bool:
    return annotations.get(PAUSED, "").lower() == "true"
