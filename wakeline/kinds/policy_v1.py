"""The kinds of policy/v1.

`make kinds` writes this file, from the `kubernetes` package.
"""

from kubernetes import client
from pydantic import Field

from wakeline._internal.models.typed_kind import TypedKind


class PodDisruptionBudget(TypedKind, group="policy", version="v1"):
    spec: client.V1PodDisruptionBudgetSpec = Field(default_factory=client.V1PodDisruptionBudgetSpec)
    status: client.V1PodDisruptionBudgetStatus = Field(
        default_factory=client.V1PodDisruptionBudgetStatus
    )
