"""Structural schemas for the built-in kinds, so that they are handled as custom resources are.

Fields and types come from the `kubernetes` package's models. How lists and maps merge, and the
choices of a field, come from kube-apiserver's OpenAPI, by `make openapi`. That has no bounds and
few defaults, so the table here adds the common ones.
"""

import threading
from datetime import datetime
from functools import cache
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

import orjson
from kubernetes import client

from wakeline._internal.encoding import parts
from wakeline._internal.objects import builtin
from wakeline._internal.objects.documents import Json
from wakeline._internal.objects.identity import Kind
from wakeline.simulation.apiserver.schemas import (
    ANYTHING,
    INT_OR_STRING,
    LIST_TYPE,
    MAY_REPEAT,
    UNTYPED,
)

QUANTITY: Json = {UNTYPED: True}
"""Known by its identity: a quantity is respelt, where any other value is kept."""

KEYWORDS_FILE = Path(__file__).with_name("openapi_keywords.json")

DNS_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"

_SCALARS: dict[type, str] = {int: "integer", float: "number", bool: "boolean"}
_SCALARS |= dict.fromkeys((str, bytes, datetime), "string")
_NAME: Json = {"pattern": f"^{DNS_LABEL}$", "maxLength": 63}
_PORT: Json = {"minimum": 1, "maximum": 65535}
_COUNT: Json = {"minimum": 0}
_MODE: Json = {"defaultMode": {"default": 0o644}}


def _default(value: Any) -> Json:
    return {"default": value}


_KEYWORDS: dict[str, dict[str, Json]] = {
    # By model, and then by field. "" is for the model itself.
    "V1ObjectFieldSelector": {"apiVersion": _default("v1")},
    "V1PodTemplateSpec": {"": {"required": ["spec"]}, "metadata": _default({})},
    "V1PodSpec": {
        "containers": {"minItems": 1},
        "dnsPolicy": _default("ClusterFirst"),
        "restartPolicy": _default("Always"),
        "schedulerName": _default("default-scheduler"),
        "securityContext": _default({}),
        "terminationGracePeriodSeconds": _default(30),
    },
    "V1Container": {
        "": {"required": ["name", "image"]},
        "name": _NAME,
        "resources": _default({}),
        "terminationMessagePath": _default("/dev/termination-log"),
        "terminationMessagePolicy": _default("File"),
    },
    "V1ContainerPort": {"containerPort": _PORT, "name": {"maxLength": 15}},
    "V1Probe": {
        "timeoutSeconds": _default(1),
        "periodSeconds": _default(10),
        "successThreshold": _default(1),
        "failureThreshold": _default(3),
    },
    "V1HTTPGetAction": {"path": _default("/"), "scheme": _default("HTTP")},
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
    "V1DeploymentStrategy": {"type": _default("RollingUpdate")},
    "V1RollingUpdateDeployment": {"maxSurge": _default("25%"), "maxUnavailable": _default("25%")},
    "V1StatefulSetSpec": {
        "replicas": _COUNT | _default(1),
        "podManagementPolicy": _default("OrderedReady"),
        "updateStrategy": _default({"type": "RollingUpdate", "rollingUpdate": {}}),
        "persistentVolumeClaimRetentionPolicy": _default({}),
        "revisionHistoryLimit": _default(10),
    },
    "V1StatefulSetUpdateStrategy": {"type": _default("RollingUpdate")},
    "V1RollingUpdateStatefulSetStrategy": {"partition": _COUNT | _default(0)},
    "V1StatefulSetPersistentVolumeClaimRetentionPolicy": {
        "whenDeleted": _default("Retain"),
        "whenScaled": _default("Retain"),
    },
    "V1StatefulSetStatus": {"replicas": _default(0), "availableReplicas": _default(0)},
    "V1Job": {"": {"required": ["spec"]}},
    "V1JobSpec": {"backoffLimit": _COUNT, "completions": _COUNT, "parallelism": _COUNT},
    "V1Service": {"": {"required": ["spec"]}},
    "V1ServiceSpec": {
        "type": _default("ClusterIP"),
        "sessionAffinity": _default("None"),
    },
    "V1ServicePort": {"name": _NAME, "port": _PORT},
    "V1ServiceStatus": {"loadBalancer": _default({})},
    "V1PersistentVolumeClaim": {"": {"required": ["spec"]}, "status": _default({})},
    "V1PersistentVolumeClaimSpec": {"volumeMode": _default("Filesystem")},
    "V1PersistentVolumeClaimStatus": {"phase": _default("Pending")},
    "V1Secret": {"type": _default("Opaque")},
    "V1Namespace": {"spec": _default({"finalizers": ["kubernetes"]})},
    "V1NamespaceStatus": {"phase": _default("Active")},
    "V1PodStatus": {"phase": _default("Pending")},
}

_WITH_UNIQUE_KEYS = ("containers", "initContainers", "volumes", "volumeMounts", "V1ServiceSpec")
"""The API server refuses a key twice in these lists, and in those of this model."""

_by_model: dict[type, Json] = {}
_filling = threading.Lock()
"""Another thread must not get a schema that is half filled."""


def of_kind(kind: Kind) -> Json | None:
    """`None` for a kind that the package has no model of."""
    if not builtin.is_own_group(kind.group):
        return None
    model = getattr(client, f"{kind.version.capitalize()}{kind.name}", None)
    with _filling:
        return _of_model(model) if model else None


def of_metadata() -> Json:
    with _filling:
        return _of_model(client.V1ObjectMeta)


def _of_model(model: Any) -> Json:
    if model in _by_model:
        return _by_model[model]
    # Kept before it is filled, since a model can contain itself.
    schema = _by_model[model] = {"type": "object", "properties": {}, "required": []}
    keywords = _keywords_of(model.__name__)
    for python_name, field in model.model_fields.items():
        name = field.serialization_alias or python_name
        described = _of_field(name, field.annotation)
        schema["properties"][name] = described | keywords[name] if name in keywords else described
        if field.is_required() and not model.__name__.endswith(("Status", "Condition")):
            schema["required"].append(name)
    schema.update(keywords.get("", {}))
    return schema


def _keywords_of(model: str) -> dict[str, Json]:
    published, added = _published().get(model, {}), _KEYWORDS.get(model, {})
    keywords = {name: published.get(name, {}) | added.get(name, {}) for name in published | added}
    for name, each in keywords.items():
        if LIST_TYPE in each and {name, model}.isdisjoint(_WITH_UNIQUE_KEYS):
            each[MAY_REPEAT] = True
    return keywords


@cache
def _published() -> dict[str, dict[str, Json]]:
    found: dict[str, dict[str, Json]] = orjson.loads(KEYWORDS_FILE.read_bytes())
    return found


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
