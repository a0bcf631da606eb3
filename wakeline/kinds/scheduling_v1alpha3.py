"""The kinds of scheduling.k8s.io/v1alpha3.

`make kinds` writes this file, from the `kubernetes` package.
"""

from kubernetes import client
from pydantic import Field

from wakeline._internal.models.typed_kind import TypedKind


class CompositePodGroup(TypedKind, group="scheduling.k8s.io", version="v1alpha3"):
    spec: client.V1alpha3CompositePodGroupSpec
    status: client.V1alpha3CompositePodGroupStatus = Field(
        default_factory=client.V1alpha3CompositePodGroupStatus
    )


class PodGroup(TypedKind, group="scheduling.k8s.io", version="v1alpha3"):
    spec: client.V1alpha3PodGroupSpec
    status: client.V1alpha3PodGroupStatus = Field(default_factory=client.V1alpha3PodGroupStatus)


class Workload(TypedKind, group="scheduling.k8s.io", version="v1alpha3"):
    spec: client.V1alpha3WorkloadSpec = Field(default_factory=client.V1alpha3WorkloadSpec)
