"""The kinds of v1.

`make kinds` writes this file, from the `kubernetes` package.
"""

from datetime import datetime

from kubernetes import client
from pydantic import Field

from wakeline._internal.models.typed_kind import TypedKind, empty
from wakeline.kinds.secret import Secret as Secret


class Binding(TypedKind, group="", version="v1"):
    target: client.V1ObjectReference


class ComponentStatus(TypedKind, group="", version="v1", namespaced=False):
    conditions: list[client.V1ComponentCondition] | None = None


class ConfigMap(TypedKind, group="", version="v1"):
    binary_data: dict[str, str] | None = None
    data: dict[str, str] = Field(default_factory=dict)
    immutable: bool | None = None


class Endpoints(TypedKind, group="", version="v1"):
    subsets: list[client.V1EndpointSubset] | None = None


class Event(TypedKind, group="", version="v1"):
    action: str | None = None
    count: int | None = None
    event_time: datetime | None = None
    first_timestamp: datetime | None = None
    involved_object: client.V1ObjectReference
    last_timestamp: datetime | None = None
    message: str | None = None
    reason: str | None = None
    related: client.V1ObjectReference | None = None
    reporting_component: str | None = None
    reporting_instance: str | None = None
    series: client.CoreV1EventSeries | None = None
    source: client.V1EventSource | None = None
    type: str | None = None


class LimitRange(TypedKind, group="", version="v1"):
    spec: client.V1LimitRangeSpec


class Namespace(TypedKind, group="", version="v1", namespaced=False):
    spec: client.V1NamespaceSpec = Field(default_factory=client.V1NamespaceSpec)
    status: client.V1NamespaceStatus = Field(default_factory=client.V1NamespaceStatus)


class Node(TypedKind, group="", version="v1", namespaced=False):
    spec: client.V1NodeSpec = Field(default_factory=client.V1NodeSpec)
    status: client.V1NodeStatus = Field(default_factory=client.V1NodeStatus)


class PersistentVolume(TypedKind, group="", version="v1", namespaced=False):
    spec: client.V1PersistentVolumeSpec = Field(default_factory=client.V1PersistentVolumeSpec)
    status: client.V1PersistentVolumeStatus = Field(default_factory=client.V1PersistentVolumeStatus)


class PersistentVolumeClaim(TypedKind, group="", version="v1"):
    spec: client.V1PersistentVolumeClaimSpec = Field(
        default_factory=client.V1PersistentVolumeClaimSpec
    )
    status: client.V1PersistentVolumeClaimStatus = Field(
        default_factory=client.V1PersistentVolumeClaimStatus
    )


class Pod(TypedKind, group="", version="v1"):
    spec: client.V1PodSpec
    status: client.V1PodStatus = Field(default_factory=client.V1PodStatus)


class PodTemplate(TypedKind, group="", version="v1"):
    template: client.V1PodTemplateSpec | None = None


class ReplicationController(TypedKind, group="", version="v1"):
    spec: client.V1ReplicationControllerSpec = Field(
        default_factory=client.V1ReplicationControllerSpec
    )
    status: client.V1ReplicationControllerStatus = Field(
        default_factory=empty(client.V1ReplicationControllerStatus)
    )


class ResourceQuota(TypedKind, group="", version="v1"):
    spec: client.V1ResourceQuotaSpec = Field(default_factory=client.V1ResourceQuotaSpec)
    status: client.V1ResourceQuotaStatus = Field(default_factory=client.V1ResourceQuotaStatus)


class Service(TypedKind, group="", version="v1"):
    spec: client.V1ServiceSpec = Field(default_factory=client.V1ServiceSpec)
    status: client.V1ServiceStatus = Field(default_factory=client.V1ServiceStatus)


class ServiceAccount(TypedKind, group="", version="v1"):
    automount_service_account_token: bool | None = None
    image_pull_secrets: list[client.V1LocalObjectReference] | None = None
    secrets: list[client.V1ObjectReference] | None = None
