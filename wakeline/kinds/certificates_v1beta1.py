"""The kinds of certificates.k8s.io/v1beta1.

`make kinds` writes this file, from the `kubernetes` package.
"""

from kubernetes import client
from pydantic import Field

from wakeline._internal.models.typed_kind import TypedKind


class ClusterTrustBundle(
    TypedKind, group="certificates.k8s.io", version="v1beta1", namespaced=False
):
    spec: client.V1beta1ClusterTrustBundleSpec


class PodCertificateRequest(TypedKind, group="certificates.k8s.io", version="v1beta1"):
    spec: client.V1beta1PodCertificateRequestSpec
    status: client.V1beta1PodCertificateRequestStatus = Field(
        default_factory=client.V1beta1PodCertificateRequestStatus
    )
