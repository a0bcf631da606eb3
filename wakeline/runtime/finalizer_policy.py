"""A MutatingAdmissionPolicy that adds a controller's finalizer when an object is created. No I/O.

It saves the worker its first write. Without it, or if it fails, the worker adds the finalizer.
"""

from collections.abc import Sequence
from typing import Any

from wakeline._internal.objects import claims, selectors
from wakeline._internal.objects.documents import Json
from wakeline._internal.support.terminal import as_json
from wakeline.controller import Controller
from wakeline.errors import SetupError

GROUP = "admissionregistration.k8s.io"
VERSIONS = ("v1", "v1beta1")
PLURALS = {
    "MutatingAdmissionPolicy": "mutatingadmissionpolicies",
    "MutatingAdmissionPolicyBinding": "mutatingadmissionpolicybindings",
}


def documents(
    controllers: Sequence[Controller[Any]],
    version: str,
    *,
    installation: str,
    namespace: str,
    selector: str,
) -> list[Json]:
    """`namespace` and `selector` must be the watcher's: nobody finalizes an object outside them."""
    if not (cleaning := [each for each in controllers if each.cleaner]):
        names = " or ".join(each.name for each in controllers)
        raise SetupError(f"{names} has no finalizer: leave out --finalizer-policy")
    found = []
    for controller in cleaning:
        name = f"{installation}.{controller.name}.{controller.kind.group or 'core'}"
        specs = (_policy(controller, installation, namespace, selector), {"policyName": name})
        for kind, spec in zip(PLURALS, specs, strict=True):
            head = {"apiVersion": f"{GROUP}/{version}", "kind": kind, "metadata": {"name": name}}
            found.append(head | {"spec": spec})
    return found


def _policy(controller: Controller[Any], installation: str, namespace: str, selector: str) -> Json:
    kind, finalizer = controller.kind, as_json(controller.finalizer)
    rule = {
        "apiGroups": [kind.group],
        "apiVersions": [kind.version],
        "resources": [kind.plural],
        "operations": ["CREATE"],
        "scope": "*",
    }
    # With the API server's defaults, or each later apply would count as a change.
    constraints: Json = {
        "resourceRules": [rule],
        "matchPolicy": "Equivalent",
        "namespaceSelector": {},
        "objectSelector": object_selector(selector),
    }
    if namespace and kind.namespaced:
        constraints["namespaceSelector"] = {
            "matchLabels": {"kubernetes.io/metadata.name": namespace}
        }
    present = "object.metadata.?finalizers.orValue([])"
    patch = (
        f'[JSONPatch{{op: "add", path: "/metadata/finalizers", value: {present} + [{finalizer}]}}]'
    )
    return {
        "matchConstraints": constraints,
        "matchConditions": [{"name": "lacks-it", "expression": f"!({finalizer} in {present})"}],
        "mutations": [
            {"patchType": "JSONPatch", "jsonPatch": {"expression": each}}
            for each in (patch, _claim(controller, installation))
        ],
        "failurePolicy": "Ignore",
        "reinvocationPolicy": "Never",
    }


def _claim(controller: Controller[Any], installation: str) -> str:
    """The worker's first write would also have claimed the object."""
    name, value = claims.annotation(controller.name), as_json(installation)
    all_of_them = f'path: "/metadata/annotations", value: {{"{name}": {value}}}'
    one = f'path: "/metadata/annotations/{name.replace("/", "~1")}", value: {value}'
    return (
        f'!has(object.metadata.annotations) ? [JSONPatch{{op: "add", {all_of_them}}}] : '
        f'"{name}" in object.metadata.annotations ? [] : [JSONPatch{{op: "add", {one}}}]'
    )


def object_selector(selector: str) -> Json:
    """As an admission policy or a webhook's configuration takes it."""
    try:
        requirements = selectors.parse(selector)
    except ValueError as error:
        raise SetupError(f"an admission policy cannot express this --selector. {error}") from None
    expressions = [
        {"key": key, "operator": operator} | ({"values": list(values)} if values else {})
        for key, operator, values in requirements
    ]
    return {"matchExpressions": expressions} if expressions else {}
