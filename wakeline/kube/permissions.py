"""The least that each process needs from RBAC."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

from wakeline._internal.objects.documents import Json
from wakeline._internal.objects.identity import Kind
from wakeline.controller import CREATED_SUBRESOURCES, Controller


class Permission(NamedTuple):
    verb: str
    group: str
    resource: str
    """A plural, with any subresource after a slash."""
    namespace: str = ""
    name: str = ""

    def __str__(self) -> str:
        where = f" in namespace {self.namespace}" if self.namespace else ""
        return f"{self.verb} {self.resource} {self.name}".rstrip() + where


_IDENTITY = Permission("get", "", "namespaces", name="kube-system")


def for_watcher(controller: Controller[Any], namespace: str = "") -> list[Permission]:
    kinds = (each.__kind__ for each in controller.followed)
    return [_IDENTITY, *(p for k in kinds for p in _on(k, ("get", "list", "watch"), namespace))]


def for_election(namespace: str, lease: str) -> list[Permission]:
    group = "coordination.k8s.io"
    return [
        Permission("create", group, "leases", namespace),  # RBAC cannot limit a create by name.
        *(Permission(verb, group, "leases", namespace, lease) for verb in ("get", "patch")),
        Permission("create", "", "events", namespace),
    ]


def for_worker(controller: Controller[Any], namespace: str = "") -> list[Permission]:
    needed = [_IDENTITY]
    for kind in (each.__kind__ for each in controller.resources.values()):
        needed += _on(kind, sorted(controller.verbs(kind)), namespace)
    for each, names in controller.subresources.items():
        kind = each.__kind__
        for name in names:
            verbs = ["create"] if name in CREATED_SUBRESOURCES else ["get", "patch"]
            needed += _on(replace(kind, plural=f"{kind.plural}/{name}"), verbs, namespace)
    kind, resource = controller.kind, controller.resource
    where = namespace if kind.namespaced else ""
    # An untyped kind may have a status too.
    if "status" in resource.model_fields or resource.model_fields.keys() == {"metadata"}:
        needed.append(Permission("patch", kind.group, f"{kind.plural}/status", where))
    if controller.owns:  # For `blockOwnerDeletion` on its children.
        needed.append(Permission("update", kind.group, f"{kind.plural}/finalizers", where))
    return needed + [Permission(verb, "", "events", where) for verb in ("create", "patch")]


def essential_for_worker(controller: Controller[Any], namespace: str) -> list[Permission]:
    """Those that it waits for. Few clusters enforce the right to an owner's finalizers."""
    return [
        each
        for each in for_worker(controller, namespace)
        if each.resource != "events" and not each.resource.endswith("/finalizers")
    ]


def _on(kind: Kind, verbs: Iterable[str], namespace: str) -> list[Permission]:
    where = namespace if kind.namespaced else ""
    return [Permission(verb, kind.group, kind.plural, where) for verb in verbs]


def roles(name: str, account: str, home: str, permissions: Iterable[Permission]) -> list[Json]:
    """The roles and bindings that grant these to a service account in the namespace `home`."""
    places: dict[str, dict[tuple[str, str, str], set[str]]] = {}
    for each in permissions:
        rules = places.setdefault(each.namespace, {})
        rules.setdefault((each.group, each.resource, each.name), set()).add(each.verb)
    documents: list[Json] = []
    for namespace, rules in sorted(places.items()):
        kind = "Role" if namespace else "ClusterRole"
        metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
        head = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": kind, "metadata": metadata}
        documents.append(head | {"rules": [_rule(*on, verbs) for on, verbs in rules.items()]})
        binding = {
            "kind": f"{kind}Binding",
            "metadata": dict(metadata),
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": kind, "name": name},
            "subjects": [{"kind": "ServiceAccount", "name": account, "namespace": home}],
        }
        documents.append(head | binding)
    return documents


def _rule(group: str, resource: str, name: str, verbs: set[str]) -> Json:
    named = {"resourceNames": [name]} if name else {}
    return {"apiGroups": [group], "resources": [resource], **named, "verbs": sorted(verbs)}
