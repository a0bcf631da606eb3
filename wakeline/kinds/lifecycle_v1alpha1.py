"""The kinds of lifecycle.k8s.io/v1alpha1.

`make kinds` writes this file, from the `kubernetes` package.
"""

from kubernetes import client
from pydantic import Field

from wakeline._internal.models.typed_kind import TypedKind


class Eviction(TypedKind, group="lifecycle.k8s.io", version="v1alpha1"):
    spec: client.V1alpha1EvictionSpec
    status: client.V1alpha1EvictionStatus = Field(default_factory=client.V1alpha1EvictionStatus)


class EvictionRequest(TypedKind, group="lifecycle.k8s.io", version="v1alpha1"):
    spec: client.V1alpha1EvictionRequestSpec
    status: client.V1alpha1EvictionRequestStatus = Field(
        default_factory=client.V1alpha1EvictionRequestStatus
    )
