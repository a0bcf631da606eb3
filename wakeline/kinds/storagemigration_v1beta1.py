"""The kinds of storagemigration.k8s.io/v1beta1.

`make kinds` writes this file, from the `kubernetes` package.
"""

from kubernetes import client
from pydantic import Field

from wakeline._internal.models.typed_kind import TypedKind


class StorageVersionMigration(
    TypedKind, group="storagemigration.k8s.io", version="v1beta1", namespaced=False
):
    spec: client.V1beta1StorageVersionMigrationSpec
    status: client.V1beta1StorageVersionMigrationStatus = Field(
        default_factory=client.V1beta1StorageVersionMigrationStatus
    )
