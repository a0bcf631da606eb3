"""The kinds of flowcontrol.apiserver.k8s.io/v1.

`make kinds` writes this file, from the `kubernetes` package.
"""

from kubernetes import client
from pydantic import Field

from wakeline._internal.models.typed_kind import TypedKind


class FlowSchema(TypedKind, group="flowcontrol.apiserver.k8s.io", version="v1", namespaced=False):
    spec: client.V1FlowSchemaSpec
    status: client.V1FlowSchemaStatus = Field(default_factory=client.V1FlowSchemaStatus)


class PriorityLevelConfiguration(
    TypedKind, group="flowcontrol.apiserver.k8s.io", version="v1", namespaced=False
):
    spec: client.V1PriorityLevelConfigurationSpec
    status: client.V1PriorityLevelConfigurationStatus = Field(
        default_factory=client.V1PriorityLevelConfigurationStatus
    )
