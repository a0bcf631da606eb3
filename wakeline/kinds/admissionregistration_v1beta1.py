"""The kinds of admissionregistration.k8s.io/v1beta1.

`make kinds` writes this file, from the `kubernetes` package.
"""

from kubernetes import client
from pydantic import Field

from wakeline._internal.models.typed_kind import TypedKind


class MutatingAdmissionPolicy(
    TypedKind, group="admissionregistration.k8s.io", version="v1beta1", namespaced=False
):
    spec: client.V1beta1MutatingAdmissionPolicySpec = Field(
        default_factory=client.V1beta1MutatingAdmissionPolicySpec
    )


class MutatingAdmissionPolicyBinding(
    TypedKind, group="admissionregistration.k8s.io", version="v1beta1", namespaced=False
):
    spec: client.V1beta1MutatingAdmissionPolicyBindingSpec = Field(
        default_factory=client.V1beta1MutatingAdmissionPolicyBindingSpec
    )
