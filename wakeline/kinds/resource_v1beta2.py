"""The kinds of resource.k8s.io/v1beta2.

`make kinds` writes this file, from the `kubernetes` package.
"""

from kubernetes import client
from pydantic import Field

from wakeline._internal.models.typed_kind import TypedKind


class DeviceClass(TypedKind, group="resource.k8s.io", version="v1beta2", namespaced=False):
    spec: client.V1beta2DeviceClassSpec = Field(default_factory=client.V1beta2DeviceClassSpec)


class DeviceTaintRule(TypedKind, group="resource.k8s.io", version="v1beta2", namespaced=False):
    spec: client.V1beta2DeviceTaintRuleSpec
    status: client.V1beta2DeviceTaintRuleStatus = Field(
        default_factory=client.V1beta2DeviceTaintRuleStatus
    )


class ResourceClaim(TypedKind, group="resource.k8s.io", version="v1beta2"):
    spec: client.V1beta2ResourceClaimSpec = Field(default_factory=client.V1beta2ResourceClaimSpec)
    status: client.V1beta2ResourceClaimStatus = Field(
        default_factory=client.V1beta2ResourceClaimStatus
    )


class ResourceClaimTemplate(TypedKind, group="resource.k8s.io", version="v1beta2"):
    spec: client.V1beta2ResourceClaimTemplateSpec = Field(
        default_factory=client.V1beta2ResourceClaimTemplateSpec
    )


class ResourceSlice(TypedKind, group="resource.k8s.io", version="v1beta2", namespaced=False):
    spec: client.V1beta2ResourceSliceSpec
