"""The kinds of resource.k8s.io/v1alpha3.

`make kinds` writes this file, from the `kubernetes` package.
"""

from kubernetes import client
from pydantic import Field

from wakeline._internal.models.typed_kind import TypedKind, empty


class DeviceTaintRule(TypedKind, group="resource.k8s.io", version="v1alpha3", namespaced=False):
    spec: client.V1alpha3DeviceTaintRuleSpec
    status: client.V1alpha3DeviceTaintRuleStatus = Field(
        default_factory=client.V1alpha3DeviceTaintRuleStatus
    )


class ResourcePoolStatusRequest(
    TypedKind, group="resource.k8s.io", version="v1alpha3", namespaced=False
):
    spec: client.V1alpha3ResourcePoolStatusRequestSpec
    status: client.V1alpha3ResourcePoolStatusRequestStatus = Field(
        default_factory=empty(client.V1alpha3ResourcePoolStatusRequestStatus)
    )
