"""The kinds of node.k8s.io/v1.

`make kinds` writes this file, from the `kubernetes` package.
"""

from kubernetes import client

from wakeline._internal.models.typed_kind import TypedKind


class RuntimeClass(TypedKind, group="node.k8s.io", version="v1", namespaced=False):
    handler: str | None = None
    overhead: client.V1Overhead | None = None
    scheduling: client.V1Scheduling | None = None
