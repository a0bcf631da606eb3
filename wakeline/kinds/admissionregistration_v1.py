"""The kinds of admissionregistration.k8s.io/v1.

`make kinds` writes this file, from the `kubernetes` package.
"""

from kubernetes import client
from pydantic import Field

from wakeline._internal.models.typed_kind import TypedKind


class MutatingAdmissionPolicy(
    TypedKind, group="admissionregistration.k8s.io", version="v1", namespaced=False
):
    spec: client.V1MutatingAdmissionPolicySpec = Field(
        default_factory=client.V1MutatingAdmissionPolicySpec
    )


class MutatingAdmissionPolicyBinding(
    TypedKind, group="admissionregistration.k8s.io", version="v1", namespaced=False
):
    spec: client.V1MutatingAdmissionPolicyBindingSpec = Field(
        default_factory=client.V1MutatingAdmissionPolicyBindingSpec
    )


class MutatingWebhookConfiguration(
    TypedKind, group="admissionregistration.k8s.io", version="v1", namespaced=False
):
    webhooks: list[client.V1MutatingWebhook] | None = None


class ValidatingAdmissionPolicy(
    TypedKind, group="admissionregistration.k8s.io", version="v1", namespaced=False
):
    spec: client.V1ValidatingAdmissionPolicySpec = Field(
        default_factory=client.V1ValidatingAdmissionPolicySpec
    )
    status: client.V1ValidatingAdmissionPolicyStatus = Field(
        default_factory=client.V1ValidatingAdmissionPolicyStatus
    )


class ValidatingAdmissionPolicyBinding(
    TypedKind, group="admissionregistration.k8s.io", version="v1", namespaced=False
):
    spec: client.V1ValidatingAdmissionPolicyBindingSpec


class ValidatingWebhookConfiguration(
    TypedKind, group="admissionregistration.k8s.io", version="v1", namespaced=False
):
    webhooks: list[client.V1ValidatingWebhook] | None = None
