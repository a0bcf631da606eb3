"""The kinds of scheduling.k8s.io/v1beta1.

`make kinds` writes this file, from the `kubernetes` package.
"""

from kubernetes import client
from pydantic import Field

from wakeline._internal.models.typed_kind import TypedKind


class PodGroup(TypedKind, group="scheduling.k8s.io", version="v1beta1"):
    spec: client.V1beta1PodGroupSpec
    status: client.V1beta1PodGroupStatus = Field(default_factory=client.V1beta1PodGroupStatus)


class Workload(TypedKind, group="scheduling.k8s.io", version="v1beta1"):
    spec: client.V1beta1WorkloadSpec = Field(default_factory=client.V1beta1WorkloadSpec)
