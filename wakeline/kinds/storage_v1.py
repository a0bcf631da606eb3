"""The kinds of storage.k8s.io/v1.

`make kinds` writes this file, from the `kubernetes` package.
"""

from kubernetes import client
from pydantic import Field

from wakeline._internal.models.typed_kind import TypedKind, empty


class CSIDriver(TypedKind, group="storage.k8s.io", version="v1", namespaced=False):
    spec: client.V1CSIDriverSpec = Field(default_factory=client.V1CSIDriverSpec)


class CSINode(TypedKind, group="storage.k8s.io", version="v1", namespaced=False):
    spec: client.V1CSINodeSpec
    status: client.V1CSINodeStatus = Field(default_factory=client.V1CSINodeStatus)


class CSIStorageCapacity(TypedKind, group="storage.k8s.io", version="v1"):
    capacity: str | None = None
    maximum_volume_size: str | None = None
    node_topology: client.V1LabelSelector | None = None
    storage_class_name: str | None = None


class StorageClass(TypedKind, group="storage.k8s.io", version="v1", namespaced=False):
    allow_volume_expansion: bool | None = None
    allowed_topologies: list[client.V1TopologySelectorTerm] | None = None
    mount_options: list[str] | None = None
    parameters: dict[str, str] | None = None
    provisioner: str | None = None
    reclaim_policy: str | None = None
    volume_binding_mode: str | None = None


class VolumeAttachment(TypedKind, group="storage.k8s.io", version="v1", namespaced=False):
    spec: client.V1VolumeAttachmentSpec
    status: client.V1VolumeAttachmentStatus = Field(
        default_factory=empty(client.V1VolumeAttachmentStatus)
    )


class VolumeAttributesClass(TypedKind, group="storage.k8s.io", version="v1", namespaced=False):
    driver_name: str | None = None
    parameters: dict[str, str] | None = None
