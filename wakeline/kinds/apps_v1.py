"""The kinds of apps/v1.

`make kinds` writes this file, from the `kubernetes` package.
"""

from typing import Any

from kubernetes import client
from pydantic import Field

from wakeline._internal.models.typed_kind import TypedKind, empty


class ControllerRevision(TypedKind, group="apps", version="v1"):
    data: dict[str, Any] | None = None
    revision: int | None = None


class DaemonSet(TypedKind, group="apps", version="v1"):
    spec: client.V1DaemonSetSpec
    status: client.V1DaemonSetStatus = Field(default_factory=empty(client.V1DaemonSetStatus))


class Deployment(TypedKind, group="apps", version="v1"):
    spec: client.V1DeploymentSpec
    status: client.V1DeploymentStatus = Field(default_factory=client.V1DeploymentStatus)


class ReplicaSet(TypedKind, group="apps", version="v1"):
    spec: client.V1ReplicaSetSpec
    status: client.V1ReplicaSetStatus = Field(default_factory=empty(client.V1ReplicaSetStatus))


class StatefulSet(TypedKind, group="apps", version="v1"):
    spec: client.V1StatefulSetSpec
    status: client.V1StatefulSetStatus = Field(default_factory=empty(client.V1StatefulSetStatus))
