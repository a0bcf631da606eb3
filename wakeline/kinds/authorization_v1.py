"""The kinds of authorization.k8s.io/v1.

`make kinds` writes this file, from the `kubernetes` package.
"""

from kubernetes import client
from pydantic import Field

from wakeline._internal.models.typed_kind import TypedKind, empty


class LocalSubjectAccessReview(TypedKind, group="authorization.k8s.io", version="v1"):
    spec: client.V1SubjectAccessReviewSpec = Field(default_factory=client.V1SubjectAccessReviewSpec)
    status: client.V1SubjectAccessReviewStatus = Field(
        default_factory=empty(client.V1SubjectAccessReviewStatus)
    )


class SelfSubjectAccessReview(
    TypedKind, group="authorization.k8s.io", version="v1", namespaced=False
):
    spec: client.V1SelfSubjectAccessReviewSpec = Field(
        default_factory=client.V1SelfSubjectAccessReviewSpec
    )
    status: client.V1SubjectAccessReviewStatus = Field(
        default_factory=empty(client.V1SubjectAccessReviewStatus)
    )


class SelfSubjectRulesReview(
    TypedKind, group="authorization.k8s.io", version="v1", namespaced=False
):
    spec: client.V1SelfSubjectRulesReviewSpec = Field(
        default_factory=client.V1SelfSubjectRulesReviewSpec
    )
    status: client.V1SubjectRulesReviewStatus = Field(
        default_factory=empty(client.V1SubjectRulesReviewStatus)
    )


class SubjectAccessReview(TypedKind, group="authorization.k8s.io", version="v1", namespaced=False):
    spec: client.V1SubjectAccessReviewSpec = Field(default_factory=client.V1SubjectAccessReviewSpec)
    status: client.V1SubjectAccessReviewStatus = Field(
        default_factory=empty(client.V1SubjectAccessReviewStatus)
    )
