"""Which object a call is about, and whether the controller has declared its kind. No I/O."""

from wakeline._internal.calls.intents import Owner, Place
from wakeline._internal.reconciling.scope import Scope
from wakeline.errors import PermanentError, ReconcileError, encodable
from wakeline.resource import Resource


def resource_of(scope: Scope, kind: type[Resource], verb: str) -> str:
    if not scope.controller.allows(verb, kind.__kind__):
        where = "reads=" if verb in ("get", "list") else "owns= or writes="
        raise _undeclared(scope, f"may not {verb} {kind.__name__}", f"it to {where}")
    return kind.__kind__.path


def by_name(
    scope: Scope, kind: type[Resource], name: str, namespace: str | None, verb: str
) -> Place:
    """The namespace defaults to that of the object under reconcile."""
    if not kind.__kind__.namespaced:
        namespace = ""
    elif not (namespace := namespace or scope.own_changes.object.metadata.namespace):
        scope.note_failure(f"a call on {kind.__name__} {name}")
        raise PermanentError(f"say which namespace {name} is in", reason="NoNamespace")
    return resource_of(scope, kind, verb), as_name(namespace), as_name(name)


def of_object(scope: Scope, other: Resource, verb: str) -> Place:
    return by_name(scope, type(other), other.metadata.name, other.metadata.namespace, verb)


def of_subresource(scope: Scope, other: Resource, name: str) -> Place:
    kind = type(other)
    if (kind.__kind__, name) not in scope.controller.subresources:
        remedy = f"subresources={{{kind.__name__}: [{name!r}]}}"
        raise _undeclared(scope, f"may not use the {name} of a {kind.__name__}", remedy)
    return of_object(scope, other, "get")


def owner_of_new(scope: Scope, kind: type[Resource], namespace: str) -> Owner | None:
    """`None` for a kind that is not in `owns`."""
    if not scope.controller.is_owner_of(kind.__kind__):
        return None
    owner = scope.owner
    if owner.namespace not in ("", namespace):
        raise PermanentError("a child must be in its owner's namespace", reason="InvalidChild")
    return owner


def owner_of_children(scope: Scope, *kinds: type[Resource]) -> Owner:
    for kind in kinds:
        if not scope.controller.is_owner_of(kind.__kind__):
            raise _undeclared(scope, f"has no children of the kind {kind.__name__}", "it to owns=")
    return scope.owner


def as_name(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(f"a name must be text, and not {type(value).__name__}")
    return encodable(value)


def _undeclared(scope: Scope, problem: str, addition: str) -> ReconcileError:
    scope.note_failure("a call on an undeclared kind")
    return ReconcileError(
        f"controller {scope.controller.name} {problem}: add {addition} in Controller()",
        reason="UndeclaredKind",
    )
