"""Structural schemas for the built-in kinds, so that they are handled as custom resources are.

Fields and types come from the `kubernetes` package's models. Those say nothing of defaults, bounds
or how lists merge, so the table here adds the common ones.
"""

from datetime import datetime
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from kubernetes import client

from wakeline._internal.encoding import parts
from wakeline._internal.objects import builtin
from wakeline._internal.objects.documents import Json
from wakeline._internal.objects.identity import Kind
from wakeline.simulation.apiserver.schemas import (
    ANYTHING,
    INT_OR_STRING,
    LIST_KEYS,
    LIST_TYPE,
    MAP_TYPE,
    MAY_REPEAT,
    UNTYPED,
)

QUANTITY: Json = {UNTYPED: True}
"""Known by its identity: a quantity is respelt, where any other value is kept."""

DNS_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"

_SCALARS: dict[type, str] = {int: "integer", float: "number", bool: "boolean"}
_SCALARS |= dict.fromkeys((str, bytes, datetime), "string")
_ATOMIC: Json = {MAP_TYPE: "atomic"}
_NAME: Json = {"pattern": f"^{DNS_LABEL}$", "maxLength": 63}
_PORT: Json = {"minimum": 1, "maximum": 65535}
_PROTOCOL: Json = {"default": "TCP", "enum": ["TCP", "UDP", "SCTP"]}
_COUNT: Json = {"minimum": 0}
_MODE: Json = {"defaultMode": {"default": 0o644}}


def _default(value: Any) -> Json:
    return {"default": value}


def _one_of(*values: str) -> Json:
    """The first is the default."""
    return {"default": values[0], "enum": list(values)}


def _keyed(*keys: str) -> Json:
    return {LIST_TYPE: "map", LIST_KEYS: list(keys)}


def _loosely_keyed(*keys: str) -> Json:
    return _keyed(*keys) | {MAY_REPEAT: True}


_KEYWORDS: dict[str, dict[str, Json]] = {
    # By model, and then by field. "" is for the model itself.
    "V1ObjectMeta": {
        "finalizers": {LIST_TYPE: "set", MAY_REPEAT: True},
        "ownerReferences": _loosely_keyed("uid"),
    },
    "V1OwnerReference": {"": _ATOMIC},
    "V1LabelSelector": {"": _ATOMIC},
    "V1ConfigMapKeySelector": {"": _ATOMIC},
    "V1SecretKeySelector": {"": _ATOMIC},
    "V1ObjectFieldSelector": {"": _ATOMIC, "apiVersion": _default("v1")},
    "V1PodTemplateSpec": {"": {"required": ["spec"]}, "metadata": _default({})},
    "V1PodSpec": {
        "containers": _keyed("name") | {"minItems": 1},
        "initContainers": _keyed("name"),
        "volumes": _keyed("name"),
        "imagePullSecrets": _loosely_keyed("name"),
        "nodeSelector": _ATOMIC,
        "dnsPolicy": _one_of("ClusterFirst", "ClusterFirstWithHostNet", "Default", "None"),
        "restartPolicy": _one_of("Always", "OnFailure", "Never"),
        "schedulerName": _default("default-scheduler"),
        "securityContext": _default({}),
        "terminationGracePeriodSeconds": _default(30),
    },
    "V1Container": {
        "": {"required": ["name", "image"]},
        "name": _NAME,
        "env": _loosely_keyed("name"),
        "ports": _loosely_keyed("containerPort", "protocol"),
        "volumeMounts": _keyed("mountPath"),
        "imagePullPolicy": {"enum": ["Always", "IfNotPresent", "Never"]},
        "resources": _default({}),
        "terminationMessagePath": _default("/dev/termination-log"),
        "terminationMessagePolicy": _one_of("File", "FallbackToLogsOnError"),
    },
    "V1ContainerPort": {"containerPort": _PORT, "protocol": _PROTOCOL, "name": {"maxLength": 15}},
    "V1Probe": {
        "timeoutSeconds": _default(1),
        "periodSeconds": _default(10),
        "successThreshold": _default(1),
        "failureThreshold": _default(3),
    },
    "V1HTTPGetAction": {"path": _default("/"), "scheme": _one_of("HTTP", "HTTPS")},
    "V1Volume": {"name": _NAME},
    "V1ConfigMapVolumeSource": _MODE,
    "V1SecretVolumeSource": _MODE,
    "V1ProjectedVolumeSource": _MODE,
    "V1Pod": {"": {"required": ["spec"]}},
    "V1DeploymentSpec": {
        "replicas": _COUNT | _default(1),
        "strategy": _default({}),
        "revisionHistoryLimit": _COUNT | _default(10),
        "progressDeadlineSeconds": _default(600),
    },
    "V1DeploymentStrategy": {"type": _one_of("RollingUpdate", "Recreate")},
    "V1RollingUpdateDeployment": {"maxSurge": _default("25%"), "maxUnavailable": _default("25%")},
    "V1StatefulSetSpec": {
        "replicas": _COUNT | _default(1),
        "podManagementPolicy": _one_of("OrderedReady", "Parallel"),
        "updateStrategy": _default({"type": "RollingUpdate", "rollingUpdate": {}}),
        "persistentVolumeClaimRetentionPolicy": _default({}),
        "revisionHistoryLimit": _default(10),
    },
    "V1StatefulSetUpdateStrategy": {"type": _one_of("RollingUpdate", "OnDelete")},
    "V1RollingUpdateStatefulSetStrategy": {"partition": _COUNT | _default(0)},
    "V1StatefulSetPersistentVolumeClaimRetentionPolicy": {
        "whenDeleted": _one_of("Retain", "Delete"),
        "whenScaled": _one_of("Retain", "Delete"),
    },
    "V1StatefulSetStatus": {"replicas": _default(0), "availableReplicas": _default(0)},
    "V1Job": {"": {"required": ["spec"]}},
    "V1JobSpec": {"backoffLimit": _COUNT, "completions": _COUNT, "parallelism": _COUNT},
    "V1Service": {"": {"required": ["spec"]}},
    "V1ServiceSpec": {
        "ports": _keyed("port", "protocol"),
        "selector": _ATOMIC,
        "type": _one_of("ClusterIP", "NodePort", "LoadBalancer", "ExternalName"),
        "sessionAffinity": _one_of("None", "ClientIP"),
    },
    "V1ServicePort": {"name": _NAME, "port": _PORT, "protocol": _PROTOCOL},
    "V1ServiceStatus": {"loadBalancer": _default({})},
    "V1PersistentVolumeClaim": {"": {"required": ["spec"]}, "status": _default({})},
    "V1PersistentVolumeClaimSpec": {"volumeMode": _one_of("Filesystem", "Block")},
    "V1PersistentVolumeClaimStatus": {"phase": _default("Pending")},
    "V1Secret": {"type": _default("Opaque")},
    "V1Namespace": {"spec": _default({"finalizers": ["kubernetes"]})},
    "V1NamespaceStatus": {"phase": _default("Active")},
    "V1PodStatus": {"phase": _default("Pending")},
}

_by_model: dict[type, Json] = {}


def of_kind(kind: Kind) -> Json | None:
    """`None` for a kind that the package has no model of."""
    if not builtin.is_own_group(kind.group):
        return None
    model = getattr(client, f"{kind.version.capitalize()}{kind.name}", None)
    return _of_model(model) if model else None


def of_metadata() -> Json:
    return _of_model(client.V1ObjectMeta)


def _of_model(model: Any) -> Json:
    if model in _by_model:
        return _by_model[model]
    # Kept before it is filled, since a model can contain itself.
    schema = _by_model[model] = {"type": "object", "properties": {}, "required": []}
    keywords = _KEYWORDS.get(model.__name__, {})
    for python_name, field in model.model_fields.items():
        name = field.serialization_alias or python_name
        described = _of_field(name, field.annotation)
        schema["properties"][name] = described | keywords[name] if name in keywords else described
        if field.is_required() and not model.__name__.endswith(("Status", "Condition")):
            schema["required"].append(name)
    schema.update(keywords.get("", {}))
    return schema


def _of_field(name: str, annotation: Any) -> Json:
    schema = _of_type(annotation)
    if name in parts.QUANTITY_MAPS and "additionalProperties" in schema:
        return schema | {"additionalProperties": QUANTITY}
    return QUANTITY if name in parts.QUANTITY_FIELDS else schema


def _of_type(annotation: Any) -> Json:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _of_type(arguments[0])
    if origin in (Union, UnionType):
        choices = [_of_type(each) for each in arguments if each is not NoneType]
        types = {each.get("type") for each in choices}
        if types == {"integer", "string"}:
            return {INT_OR_STRING: True}
        return choices[0] if len(types) == 1 else ANYTHING
    if origin is list:
        return {"type": "array", "items": _of_type(arguments[0])}
    if origin is dict:
        return {"type": "object", "additionalProperties": _of_type(arguments[1])}
    if parts.is_part(annotation):
        return _of_model(annotation)
    return {"type": _SCALARS[annotation]} if annotation in _SCALARS else ANYTHING
