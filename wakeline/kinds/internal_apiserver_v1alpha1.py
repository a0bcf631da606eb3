"""The kinds of internal.apiserver.k8s.io/v1alpha1.

`make kinds` writes this file, from the `kubernetes` package.
"""

from typing import Any

from kubernetes import client
from pydantic import Field

from wakeline._internal.models.typed_kind import TypedKind


class StorageVersion(
    TypedKind, group="internal.apiserver.k8s.io", version="v1alpha1", namespaced=False
):
    spec: dict[str, Any] | None = None
    status: client.V1alpha1StorageVersionStatus = Field(
        default_factory=client.V1alpha1StorageVersionStatus
    )
