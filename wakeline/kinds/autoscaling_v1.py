"""The kinds of autoscaling/v1.

`make kinds` writes this file, from the `kubernetes` package.
"""

from kubernetes import client
from pydantic import Field

from wakeline._internal.models.typed_kind import TypedKind, empty


class HorizontalPodAutoscaler(TypedKind, group="autoscaling", version="v1"):
    spec: client.V1HorizontalPodAutoscalerSpec
    status: client.V1HorizontalPodAutoscalerStatus = Field(
        default_factory=empty(client.V1HorizontalPodAutoscalerStatus)
    )
