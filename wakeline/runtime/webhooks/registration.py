"""The objects that tell an API server to call a controller's webhooks. No I/O."""

import base64
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from wakeline._internal.objects import builtin
from wakeline._internal.objects.documents import Json
from wakeline._internal.objects.identity import OWN_LABEL
from wakeline._internal.serving import admission, conversion
from wakeline.controller import Controller
from wakeline.kube.permissions import Permission
from wakeline.runtime.finalizer_policy import GROUP, object_selector

CRDS = "apiextensions.k8s.io/v1/customresourcedefinitions"
CONFIGURATIONS = {
    "default": "MutatingWebhookConfiguration",
    "validate": "ValidatingWebhookConfiguration",
}

SCALE = "scale"
"""The action by which a validator hears of the scale subresource."""

_NAMESPACE_LABEL = "kubernetes.io/metadata.name"


@dataclass(frozen=True, kw_only=True)
class Address:
    """Where the API server finds the workers: at `url`, or else at their Service in `home`."""

    installation: str
    home: str = ""
    url: str = field(default="", repr=False)
    authority: bytes = b""
    """In PEM. Without one, the workers add theirs."""
    cluster_id: str = ""
    """A review does not say which cluster it is from, and a webhook that reads must know."""

    def client_config(self, action: str, controller: Controller[Any], more: str = "") -> Json:
        name = controller.name
        if self.cluster_id and controller.has_reading_webhook and action != "convert":
            name += f".{self.cluster_id}"
        path = f"/{action}/{name}" + (f"/{more}" if more else "")
        service = {"namespace": self.home, "name": shared_name(self.installation), "path": path}
        config: Json = {"url": self.url.rstrip("/") + path} if self.url else {"service": service}
        if self.authority:
            config["caBundle"] = base64.b64encode(self.authority).decode()
        return config


class Registered(NamedTuple):
    """A cluster-scoped object that holds a webhook's address, and the authority to trust there."""

    resource: str
    name: str


def shared_name(installation: str) -> str:
    """Of the workers' Service, and of the Secret that holds their authority."""
    return f"{installation}-webhooks"


def configuration_name(controller: Controller[Any], installation: str) -> str:
    return f"{installation}.{controller.name}.{controller.kind.group or 'core'}"


def resource_of(kind: str) -> str:
    return f"{GROUP}/v1/{kind.lower()}s"


def actions(controller: Controller[Any]) -> list[str]:
    validator = controller.validator or controller.deletion_validator
    functions = {"default": controller.defaulter, "validate": validator}
    found = [action for action, function in functions.items() if function]
    return found + ["convert"] * conversion.needs_webhook(controller)


def registered(controller: Controller[Any], installation: str) -> Iterator[Registered]:
    for action in actions(controller):
        if action == "convert":
            yield Registered(CRDS, str(controller.kind))
        else:
            name = configuration_name(controller, installation)
            yield Registered(resource_of(CONFIGURATIONS[action]), name)


def client_configs(document: Json) -> list[Json]:
    """Of a configuration or a CRD. They are its own parts, so a change in one changes it."""
    converting = document.get("spec", {}).get("conversion", {}).get("webhook")
    webhooks = [converting] if converting else document.get("webhooks", ())
    return [each["clientConfig"] for each in webhooks]


def permissions(controller: Controller[Any], installation: str, home: str) -> list[Permission]:
    """What a worker needs to make certificates, and have them trusted."""
    needed = [
        Permission(verb, each.resource.split("/")[0], each.resource.split("/")[2], name=each.name)
        for each in registered(controller, installation)
        for verb in ("get", "patch")
    ]
    if needed:
        secret = shared_name(installation)
        needed += [Permission(verb, "", "secrets", home, secret) for verb in ("get", "patch")]
        needed.append(Permission("create", "", "secrets", home))  # RBAC cannot limit it by name.
    return needed


def configurations(
    controllers: Sequence[Controller[Any]], address: Address, *, namespace: str, selector: str
) -> list[Json]:
    """`namespace` and `selector` narrow them to the objects that the installation serves."""
    return [
        {
            "apiVersion": f"{GROUP}/v1",
            "kind": CONFIGURATIONS[action],
            "metadata": {"name": configuration_name(controller, address.installation)},
            "webhooks": _webhooks(action, controller, address, namespace, selector),
        }
        for controller in controllers
        for action in actions(controller)
        if action in CONFIGURATIONS
    ]


def _webhooks(
    action: str, controller: Controller[Any], address: Address, namespace: str, selector: str
) -> list[Json]:
    usual = _webhook(action, controller, address, namespace)
    kind, name = controller.kind, usual["name"]

    def of_objects(*requirements: str) -> Json:
        joined = ",".join(filter(None, requirements))
        return usual | ({"objectSelector": object_selector(joined)} if joined else {})

    found = [of_objects(selector)]
    if is_built_in := builtin.is_own_group(kind.group):
        # While no worker answers, what one needs in order to start must still be let through.
        lenient = {"name": f"own.{name}", "failurePolicy": "Ignore"}
        found = [of_objects(selector, f"!{OWN_LABEL}"), of_objects(selector, OWN_LABEL) | lenient]
    if action == "validate" and controller.validator and admission.scale_of(controller.resource):
        # A Scale has no labels, so the worker applies the selector. It gets that in the path.
        rule = usual["rules"][0] | {"resources": [f"{kind.plural}/scale"], "operations": ["UPDATE"]}
        config = address.client_config(SCALE, controller, selector.encode().hex())
        may_be_ours = is_built_in and namespace and namespace == address.home
        scaling = {"name": f"scale.{name}", "rules": [rule], "clientConfig": config}
        found.append(usual | scaling | ({"failurePolicy": "Ignore"} if may_be_ours else {}))
    return found


def _webhook(action: str, controller: Controller[Any], address: Address, namespace: str) -> Json:
    kind, is_validating = controller.kind, action == "validate"
    operations = ["CREATE", "UPDATE"] if controller.validator or not is_validating else []
    if is_validating and controller.deletion_validator:
        operations.append("DELETE")
    rule = {
        "apiGroups": [kind.group],
        "apiVersions": [kind.version],
        "resources": [kind.plural],
        "operations": operations,
    }
    webhook: Json = {
        "name": f"{action}.{controller.name}.{kind.group or 'core'}",
        "clientConfig": address.client_config(action, controller),
        "rules": [rule],
        "matchPolicy": "Equivalent",  # An object in another version is converted for us.
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "failurePolicy": "Fail",
    }
    if namespace and kind.namespaced:
        webhook["namespaceSelector"] = {"matchLabels": {_NAMESPACE_LABEL: namespace}}
    elif builtin.is_own_group(kind.group):
        # Or a webhook on Pods would keep its own server, and the cluster's, from starting.
        spared = ",".join(filter(None, ["kube-system", address.home]))
        webhook["namespaceSelector"] = object_selector(f"{_NAMESPACE_LABEL} notin ({spared})")
    return webhook
