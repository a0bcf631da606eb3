"""What the API server fills in for a built-in kind, beyond the plain defaults of its schema."""

import base64
import zlib
from collections.abc import Callable, Iterator
from typing import Any

from wakeline._internal.encoding import parts
from wakeline._internal.objects.documents import Json
from wakeline._internal.secrets.secret_forms import in_base64
from wakeline.simulation.apiserver import quantities, schemas
from wakeline.simulation.apiserver.builtin_schemas import QUANTITY
from wakeline.simulation.apiserver.schemas import Violation

CLAIM_PROTECTION = "kubernetes.io/pvc-protection"
NAMESPACE_LABEL = "kubernetes.io/metadata.name"

_KEPT_WHEN_EMPTY = ("storageClassName", "apiGroup")
"""Go has a pointer for each of these, so an empty one is not an absent one."""


def respell(value: Any, schema: Json, malformed: list[Violation], path: str = "") -> None:
    """As a trip through Go's types does: empty fields go, and quantities get their usual form."""
    if isinstance(value, list):
        for number, item in enumerate(value):
            respell(item, schemas.of_items(schema), malformed, f"{path}[{number}]")
    elif isinstance(value, dict) and schema is not schemas.ANYTHING:
        for name, each in list(value.items()):
            field, place = schemas.of_field(schema, name) or {}, schemas.below(path, name)
            if field is QUANTITY:
                try:
                    is_resource = name not in parts.QUANTITY_FIELDS
                    value[name] = quantities.canonical(each, to_millis=is_resource)
                except ValueError as error:
                    malformed.append(Violation(place, str(error), is_of_type=True))
            elif "properties" in schema and _is_omitted(name, each, field):
                del value[name]
            elif isinstance(each, dict | list):
                respell(each, field, malformed, place)


def _is_omitted(name: str, value: Any, schema: Json) -> bool:
    if value == {}:
        return "additionalProperties" in schema
    return value in ("", []) and name not in _KEPT_WHEN_EMPTY


def not_base64(kind: str, document: Json) -> Iterator[Violation]:
    field = {"Secret": "data", "ConfigMap": "binaryData"}.get(kind, "")
    for name, text in document.get(field, {}).items():
        try:
            base64.b64decode(text.replace("\n", ""), validate=True)
        except ValueError:
            yield Violation(f"{field}.{name}", "must be in base64", is_of_type=True)


def complete(kind: str, document: Json, old: Json | None) -> None:
    """The document has its schema's types, and may lack what that requires."""
    if rule := _BY_KIND.get(kind):
        rule(document, old)
    for container in containers(pod_spec(document)):
        name = container.get("image", "").rpartition("/")[2]
        is_latest = name.endswith(":latest") or ":" not in name
        container.setdefault("imagePullPolicy", "Always" if is_latest else "IfNotPresent")


def pod_spec(document: Json) -> Json:
    """Of a Pod, or of a kind that has a Pod's template. Any other kind's is empty."""
    spec: Json = document.get("spec", {})
    if document["kind"] == "Pod":
        return spec
    found: Json = spec.get("jobTemplate", {}).get("spec", spec).get("template", {}).get("spec", {})
    return found


def containers(spec: Json) -> list[Json]:
    return [*spec.get("initContainers", ()), *spec.get("containers", ())]


def address(network: str, name: str) -> str:
    """By the name alone, so that two runs agree."""
    number = zlib.crc32(name.encode())
    return f"{network}.{number >> 8 & 255}.{number % 254 + 1}"


def _secret(secret: Json, old: Json | None) -> None:
    for name, text in secret.pop("stringData", {}).items():
        secret.setdefault("data", {})[name] = in_base64(text)


def _namespace(namespace: Json, old: Json | None) -> None:
    metadata = namespace["metadata"]
    metadata.setdefault("labels", {})[NAMESPACE_LABEL] = metadata["name"]
    namespace["spec"] = {"finalizers": ["kubernetes"]}


def _claim(claim: Json, old: Json | None) -> None:
    if old is None and CLAIM_PROTECTION not in claim["metadata"].setdefault("finalizers", []):
        claim["metadata"]["finalizers"].append(CLAIM_PROTECTION)


def _pod(pod: Json, old: Json | None) -> None:
    spec = pod.get("spec", {})
    spec.setdefault("enableServiceLinks", True)
    for resources in (each["resources"] for each in containers(spec)):
        if "limits" in resources:
            resources["requests"] = resources["limits"] | resources.get("requests", {})


def _deployment(deployment: Json, old: Json | None) -> None:
    strategy = deployment.get("spec", {}).get("strategy", {})
    if strategy.get("type") == "RollingUpdate":
        strategy.setdefault("rollingUpdate", {"maxSurge": "25%", "maxUnavailable": "25%"})


def _stateful_set(stateful_set: Json, old: Json | None) -> None:
    spec = stateful_set.get("spec", {})
    spec.setdefault("serviceName", "")
    for claim in spec.get("volumeClaimTemplates", ()):
        claim.update(apiVersion="v1", kind="PersistentVolumeClaim")


def _job(job: Json, old: Json | None) -> None:
    spec, metadata = job.get("spec", {}), job["metadata"]
    if "completions" not in spec and "parallelism" not in spec:
        spec["completions"] = 1
    usual = {"parallelism": 1, "backoffLimit": 6, "completionMode": "NonIndexed", "suspend": False}
    usual |= {"manualSelector": False, "podReplacementPolicy": "TerminatingOrFailed"}
    spec.update(usual | spec)
    template = spec.get("template", {}).get("metadata", {})
    if "labels" in template:
        metadata.setdefault("labels", dict(template["labels"]))
    if old is None and not spec["manualSelector"]:
        labels = {"controller-uid": metadata["uid"], "job-name": metadata["name"]}
        labels |= {f"batch.kubernetes.io/{name}": value for name, value in labels.items()}
        template["labels"] = labels | template.get("labels", {})
        selector = spec.setdefault("selector", {}).setdefault("matchLabels", {})
        selector.setdefault("batch.kubernetes.io/controller-uid", metadata["uid"])
        metadata.setdefault("labels", dict(template["labels"]))


def _service(service: Json, old: Json | None) -> None:
    spec, before = service.get("spec", {}), old["spec"] if old else {}
    name = f"{service['metadata'].get('namespace')}/{service['metadata']['name']}"
    is_on_nodes = spec.get("type") in ("NodePort", "LoadBalancer")
    allocated = {each["port"]: each.get("nodePort") for each in before.get("ports", ())}
    for port in spec.get("ports", ()):
        port.setdefault("targetPort", port.get("port"))
        if is_on_nodes:
            chosen = 30000 + zlib.crc32(f"{name}:{port.get('port')}".encode()) % 2768
            port.setdefault("nodePort", allocated.get(port.get("port")) or chosen)
        elif port.get("nodePort") in allocated.values():
            port.pop("nodePort", None)
    _keep_while(spec, "externalTrafficPolicy", "Cluster", is_on_nodes)
    _keep_while(spec, "allocateLoadBalancerNodePorts", True, spec.get("type") == "LoadBalancer")
    has_address = spec.get("type") != "ExternalName"
    _keep_while(spec, "clusterIP", before.get("clusterIP") or address("10.96", name), has_address)
    _keep_while(spec, "clusterIPs", [spec.get("clusterIP")], has_address)
    _keep_while(spec, "ipFamilies", ["IPv4"], has_address)
    is_open = spec.get("clusterIP") == "None" and "selector" not in spec
    families = before.get("ipFamilyPolicy", "RequireDualStack" if is_open else "SingleStack")
    _keep_while(spec, "ipFamilyPolicy", families, has_address)
    _keep_while(spec, "internalTrafficPolicy", "Cluster", has_address)


def _keep_while(spec: Json, name: str, default: Any, applies: bool) -> None:
    """For a field that only some types of Service have."""
    if applies:
        spec.setdefault(name, default)
    else:
        spec.pop(name, None)


_BY_KIND: dict[str, Callable[[Json, Json | None], None]] = {
    "Deployment": _deployment,
    "Job": _job,
    "Namespace": _namespace,
    "PersistentVolumeClaim": _claim,
    "Pod": _pod,
    "Secret": _secret,
    "Service": _service,
    "StatefulSet": _stateful_set,
}
