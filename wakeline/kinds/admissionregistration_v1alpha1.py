"""The kinds of admissionregistration.k8s.io/v1alpha1.

`make kinds` writes this file, from the `kubernetes` package.
"""

from kubernetes import client
from pydantic import Field

from wakeline._internal.models.typed_kind import TypedKind


class MutatingAdmissionPolicy(
    TypedKind, group="admissionregistration.k8s.io", version="v1alpha1", namespaced=False
):
    spec: client.V1alpha1MutatingAdmissionPolicySpec = Field(
        default_factory=client.V1alpha1MutatingAdmissionPolicySpec
    )


class MutatingAdmissionPolicyBinding(
    TypedKind, group="admissionregistration.k8s.io", version="v1alpha1", namespaced=False
):
    spec: client.V1alpha1MutatingAdmissionPolicyBindingSpec = Field(
        default_factory=client.V1alpha1MutatingAdmissionPolicyBindingSpec
    )
