"""The kinds of apiextensions.k8s.io/v1.

`make kinds` writes this file, from the `kubernetes` package.
"""

from kubernetes import client
from pydantic import Field

from wakeline._internal.models.typed_kind import TypedKind


class CustomResourceDefinition(
    TypedKind, group="apiextensions.k8s.io", version="v1", namespaced=False
):
    spec: client.V1CustomResourceDefinitionSpec
    status: client.V1CustomResourceDefinitionStatus = Field(
        default_factory=client.V1CustomResourceDefinitionStatus
    )
