"""The kinds of autoscaling/v2.

`make kinds` writes this file, from the `kubernetes` package.
"""

from kubernetes import client
from pydantic import Field

from wakeline._internal.models.typed_kind import TypedKind, empty


class HorizontalPodAutoscaler(TypedKind, group="autoscaling", version="v2"):
    spec: client.V2HorizontalPodAutoscalerSpec
    status: client.V2HorizontalPodAutoscalerStatus = Field(
        default_factory=empty(client.V2HorizontalPodAutoscalerStatus)
    )
