"""The kinds of coordination.k8s.io/v1alpha2.

`make kinds` writes this file, from the `kubernetes` package.
"""

from kubernetes import client

from wakeline._internal.models.typed_kind import TypedKind


class LeaseCandidate(TypedKind, group="coordination.k8s.io", version="v1alpha2"):
    spec: client.V1alpha2LeaseCandidateSpec
