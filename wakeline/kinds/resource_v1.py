"""The kinds of resource.k8s.io/v1.

`make kinds` writes this file, from the `kubernetes` package.
"""

from kubernetes import client
from pydantic import Field

from wakeline._internal.models.typed_kind import TypedKind


class DeviceClass(TypedKind, group="resource.k8s.io", version="v1", namespaced=False):
    spec: client.V1DeviceClassSpec = Field(default_factory=client.V1DeviceClassSpec)


class DeviceTaintRule(TypedKind, group="resource.k8s.io", version="v1", namespaced=False):
    spec: client.V1DeviceTaintRuleSpec
    status: client.V1DeviceTaintRuleStatus = Field(default_factory=client.V1DeviceTaintRuleStatus)


class ResourceClaim(TypedKind, group="resource.k8s.io", version="v1"):
    spec: client.V1ResourceClaimSpec = Field(default_factory=client.V1ResourceClaimSpec)
    status: client.V1ResourceClaimStatus = Field(default_factory=client.V1ResourceClaimStatus)


class ResourceClaimTemplate(TypedKind, group="resource.k8s.io", version="v1"):
    spec: client.V1ResourceClaimTemplateSpec = Field(
        default_factory=client.V1ResourceClaimTemplateSpec
    )


class ResourceSlice(TypedKind, group="resource.k8s.io", version="v1", namespaced=False):
    spec: client.V1ResourceSliceSpec
