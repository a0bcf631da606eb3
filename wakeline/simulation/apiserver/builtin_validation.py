"""The common checks of a built-in kind that no schema can state, and its immutable fields.

Each is given a document that fits its schema.
"""

import base64
import re
from collections.abc import Callable, Iterator

from wakeline._internal.objects import selectors
from wakeline._internal.objects.documents import Json, changes
from wakeline.simulation.apiserver import metadata_validation, quantities
from wakeline.simulation.apiserver.builtin_defaults import containers, pod_spec
from wakeline.simulation.apiserver.schemas import Violation

_KEY_OF_DATA = re.compile(r"[-._a-zA-Z0-9]{1,253}")

_MAX_DATA = 2**20
_PROBES = ("livenessProbe", "readinessProbe", "startupProbe")
_HANDLERS = frozenset({"exec", "grpc", "httpGet", "sleep", "tcpSocket"})
_RESOURCES = ("cpu", "memory", "ephemeral-storage")
_KEYS_OF_SECRETS: dict[str, list[tuple[str, ...]]] = {
    "kubernetes.io/basic-auth": [("username", "password")],
    "kubernetes.io/dockercfg": [(".dockercfg",)],
    "kubernetes.io/dockerconfigjson": [(".dockerconfigjson",)],
    "kubernetes.io/ssh-auth": [("ssh-privatekey",)],
    "kubernetes.io/tls": [("tls.crt",), ("tls.key",)],
}
"""By type. It needs one key of each group."""

_IMMUTABLE = {
    "ClusterRoleBinding": "roleRef",
    "DaemonSet": r"spec\.selector",
    "Deployment": r"spec\.selector",
    "Job": r"spec\.(selector|template|completions|completionMode)",
    "PersistentVolumeClaim": r"spec\.(?!resources|volumeAttributesClassName)\w+",
    "Pod": r"spec\.(?!activeDeadlineSeconds|tolerations|\w*[cC]ontainers\[\d+\]\.image$)\w+",
    "ReplicaSet": r"spec\.selector",
    "RoleBinding": "roleRef",
    "Secret": "type",
    "StatefulSet": r"spec\.(selector|serviceName|volumeClaimTemplates|podManagementPolicy)",
}
"""Each matches the start of a field's path."""
_FROZEN = r"data|binaryData|immutable"
"""Of a ConfigMap or a Secret that says `immutable`."""


def violations(kind: str, document: Json, old: Json | None) -> Iterator[Violation]:
    if old:
        yield from _changed_immutable(kind, document, old)
    if spec := pod_spec(document):
        yield from _pod_spec(spec, document)
    if check := _BY_KIND.get(kind):
        yield from check(document, old)


def _changed_immutable(kind: str, document: Json, old: Json) -> Iterator[Violation]:
    patterns = filter(None, [_IMMUTABLE.get(kind), _FROZEN if old.get("immutable") else None])
    for pattern in patterns:
        found = (re.match(rf"(?:{pattern})\b", path) for path, *_ in changes(old, document))
        for field in dict.fromkeys(each[0] for each in found if each):
            yield Violation(field, "field is immutable")


def _pod_spec(spec: Json, document: Json) -> Iterator[Violation]:
    claims = document["spec"].get("volumeClaimTemplates", ())
    volumes = {each["name"] for each in spec.get("volumes", ())}
    volumes |= {each.get("metadata", {}).get("name") for each in claims}
    for container in containers(spec):
        place, resources = f"container {container['name']}", container["resources"]
        for mount in container.get("volumeMounts", ()):
            if mount["name"] not in volumes:
                yield Violation(place, f"mounts {mount['name']}, which is not a volume of its Pod")
        for name in resources.get("limits", ()):
            request = quantities.amount(resources.get("requests"), name)
            if request > quantities.amount(resources["limits"], name):
                yield Violation(place, f"requests more {name} than its limit")
        yield from _container(container, place)
    for volume in spec.get("volumes", ()):
        if len(volume.keys() - {"name"}) > 1:
            yield Violation(f"volume {volume['name']}", "may have only one source")
    if template := document["spec"].get("template"):
        yield from metadata_validation.of_notes(template["metadata"], "spec.template.metadata")


def _container(container: Json, place: str) -> Iterator[Violation]:
    actions = {name: container.get(name) for name in _PROBES} | container.get("lifecycle", {})
    for name, action in actions.items():
        if isinstance(action, dict) and len(action.keys() & _HANDLERS) != 1:
            yield Violation(f"{place}: {name}", "needs exactly one handler, such as httpGet")
    for variable in (each for each in container.get("env", ()) if "valueFrom" in each):
        if variable.get("value"):
            yield Violation(f"{place}: env {variable['name']}", "has both value and valueFrom")
        elif len(variable["valueFrom"]) != 1:
            yield Violation(f"{place}: env {variable['name']}", "needs one source in valueFrom")
    resources = container["resources"]
    for name in sorted({*resources.get("limits", ()), *resources.get("requests", ())}):
        if not ("/" in name or name in _RESOURCES or name.startswith("hugepages-")):
            yield Violation(place, f"{name} is not a standard resource, such as cpu or memory")


def _long_running(workload: Json, old: Json | None) -> Iterator[Violation]:
    spec = workload["spec"]
    selector, labels = spec["selector"], spec["template"]["metadata"].get("labels")
    required = [(key, "In", [value]) for key, value in selector.get("matchLabels", {}).items()]
    for each in selector.get("matchExpressions", ()):
        required.append((each["key"], each["operator"], each.get("values", [])))
    wanted = tuple(selectors.Requirement(key, how, tuple(x)) for key, how, x in required)  # type: ignore[arg-type]
    if not wanted:
        yield Violation("spec.selector", "may not be empty")
    elif not selectors.matches(wanted, labels):
        yield Violation("spec.template.metadata.labels", "do not match spec.selector")
    if spec["template"]["spec"]["restartPolicy"] != "Always":
        yield Violation("spec.template.spec.restartPolicy", "must be Always")
    strategy = spec.get("strategy") or spec.get("updateStrategy") or {}
    if "rollingUpdate" in strategy and strategy.get("type", "RollingUpdate") != "RollingUpdate":
        yield Violation("rollingUpdate", f"may not be set for the strategy {strategy['type']}")


def _job(job: Json, old: Json | None) -> Iterator[Violation]:
    if pod_spec(job)["restartPolicy"] == "Always":
        yield Violation("spec.template.spec.restartPolicy", "must be OnFailure or Never")


def _service(service: Json, old: Json | None) -> Iterator[Violation]:
    spec, before = service["spec"], old["spec"] if old else {}
    ports, address = spec.get("ports", ()), spec.get("clusterIP")
    if not ports and address not in (None, "None"):
        yield Violation("spec.ports", "is required")
    if len(ports) > 1 and len({each["name"] for each in ports if "name" in each}) < len(ports):
        yield Violation("spec.ports", "each of several ports needs a name of its own")
    if spec["type"] == "ClusterIP" and any("nodePort" in each for each in ports):
        yield Violation("spec.ports", "may have no nodePort when the type is ClusterIP")
    if address == "None" and spec["type"] != "ClusterIP":
        yield Violation("spec.clusterIP", f"may not be None when the type is {spec['type']}")
    if address and before.get("clusterIP", address) != address:
        yield Violation("spec.clusterIP", "field is immutable")
    yield from metadata_validation.of_labels(spec.get("selector", {}), "spec.selector")


def _claim(claim: Json, old: Json | None) -> Iterator[Violation]:
    path, size = "spec.resources.requests.storage", _size(claim)
    if "accessModes" not in claim["spec"]:
        yield Violation("spec.accessModes", "is required")
    if not size:
        yield Violation(path, "must be above zero")
    elif old and size != _size(old) and old["status"]["phase"] != "Bound":
        yield Violation(path, "only a bound claim can be resized")
    elif old and size < _size(old):
        yield Violation(path, "may not be less than it was")


def _size(claim: Json) -> float:
    return float(quantities.amount(claim["spec"].get("resources", {}).get("requests"), "storage"))


def _data(document: Json, old: Json | None) -> Iterator[Violation]:
    for name in (*document.get("data", ()), *document.get("binaryData", ())):
        if not _KEY_OF_DATA.fullmatch(name):
            yield Violation(
                f"data[{name}]", "a key may have only letters, digits, '-', '_' and '.'"
            )
    entries, is_secret = document.get("data", {}), document["kind"] == "Secret"
    binary = entries if is_secret else document.get("binaryData", {})
    size = sum(len(base64.b64decode(each)) for each in binary.values())
    if size + sum(len(each.encode()) for each in entries.values() if not is_secret) > _MAX_DATA:
        yield Violation("data", "may have 1 MiB at most")
    for name in () if is_secret else sorted(entries.keys() & binary.keys()):
        yield Violation(f"data[{name}]", "is in binaryData too")
    for names in _KEYS_OF_SECRETS.get(document.get("type", ""), ()):
        if entries.keys().isdisjoint(names):
            yield Violation(f"data[{names[0]}]", "is required")


_BY_KIND: dict[str, Callable[[Json, Json | None], Iterator[Violation]]] = {
    "ConfigMap": _data,
    "DaemonSet": _long_running,
    "Deployment": _long_running,
    "Job": _job,
    "PersistentVolumeClaim": _claim,
    "ReplicaSet": _long_running,
    "Secret": _data,
    "Service": _service,
    "StatefulSet": _long_running,
}
