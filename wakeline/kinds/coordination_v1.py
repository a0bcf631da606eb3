"""The kinds of coordination.k8s.io/v1.

`make kinds` writes this file, from the `kubernetes` package.
"""

from kubernetes import client
from pydantic import Field

from wakeline._internal.models.typed_kind import TypedKind


class Lease(TypedKind, group="coordination.k8s.io", version="v1"):
    spec: client.V1LeaseSpec = Field(default_factory=client.V1LeaseSpec)
