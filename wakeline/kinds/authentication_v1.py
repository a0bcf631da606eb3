"""The kinds of authentication.k8s.io/v1.

`make kinds` writes this file, from the `kubernetes` package.
"""

from kubernetes import client
from pydantic import Field

from wakeline._internal.models.typed_kind import TypedKind


class SelfSubjectReview(TypedKind, group="authentication.k8s.io", version="v1", namespaced=False):
    status: client.V1SelfSubjectReviewStatus = Field(
        default_factory=client.V1SelfSubjectReviewStatus
    )


class TokenReview(TypedKind, group="authentication.k8s.io", version="v1", namespaced=False):
    spec: client.V1TokenReviewSpec
    status: client.V1TokenReviewStatus = Field(default_factory=client.V1TokenReviewStatus)
