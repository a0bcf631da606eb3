"""The kinds of authorization.k8s.io/v1.

`make kinds` writes this file, from the `kubernetes` package.
"""

from kubernetes import client
from pydantic import Field

from wakeline._internal.typed_kind import TypedKind


class LocalSubjectAccessReview(TypedKind, group="authorization.k8s.io", version="v1"):
    spec: client.V1SubjectAccessReviewSpec = Field(default_factory=client.V1SubjectAccessReviewSpec)
    status: client.V1SubjectAccessReviewStatus | None = None


class SelfSubjectAccessReview(
    TypedKind, group="authorization.k8s.io", version="v1", namespaced=False
):
    spec: client.V1SelfSubjectAccessReviewSpec = Field(
        default_factory=client.V1SelfSubjectAccessReviewSpec
    )
    status: client.V1SubjectAccessReviewStatus | None = None


class SelfSubjectRulesReview(
    TypedKind, group="authorization.k8s.io", version="v1", namespaced=False
):
    spec: client.V1SelfSubjectRulesReviewSpec = Field(
        default_factory=client.V1SelfSubjectRulesReviewSpec
    )
    status: client.V1SubjectRulesReviewStatus | None = None


class SubjectAccessReview(TypedKind, group="authorization.k8s.io", version="v1", namespaced=False):
    spec: client.V1SubjectAccessReviewSpec = Field(default_factory=client.V1SubjectAccessReviewSpec)
    status: client.V1SubjectAccessReviewStatus | None = None
