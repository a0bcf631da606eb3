"""The kinds of resource.k8s.io/v1beta1.

`make kinds` writes this file, from the `kubernetes` package.
"""

from kubernetes import client
from pydantic import Field

from wakeline._internal.models.typed_kind import TypedKind


class DeviceClass(TypedKind, group="resource.k8s.io", version="v1beta1", namespaced=False):
    spec: client.V1beta1DeviceClassSpec = Field(default_factory=client.V1beta1DeviceClassSpec)


class ResourceClaim(TypedKind, group="resource.k8s.io", version="v1beta1"):
    spec: client.V1beta1ResourceClaimSpec = Field(default_factory=client.V1beta1ResourceClaimSpec)
    status: client.V1beta1ResourceClaimStatus = Field(
        default_factory=client.V1beta1ResourceClaimStatus
    )


class ResourceClaimTemplate(TypedKind, group="resource.k8s.io", version="v1beta1"):
    spec: client.V1beta1ResourceClaimTemplateSpec = Field(
        default_factory=client.V1beta1ResourceClaimTemplateSpec
    )


class ResourceSlice(TypedKind, group="resource.k8s.io", version="v1beta1", namespaced=False):
    spec: client.V1beta1ResourceSliceSpec
