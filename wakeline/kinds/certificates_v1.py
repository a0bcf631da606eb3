"""The kinds of certificates.k8s.io/v1.

`make kinds` writes this file, from the `kubernetes` package.
"""

from kubernetes import client
from pydantic import Field

from wakeline._internal.models.typed_kind import TypedKind


class CertificateSigningRequest(
    TypedKind, group="certificates.k8s.io", version="v1", namespaced=False
):
    spec: client.V1CertificateSigningRequestSpec
    status: client.V1CertificateSigningRequestStatus = Field(
        default_factory=client.V1CertificateSigningRequestStatus
    )


class ClusterTrustBundle(TypedKind, group="certificates.k8s.io", version="v1", namespaced=False):
    spec: client.V1ClusterTrustBundleSpec


class PodCertificateRequest(TypedKind, group="certificates.k8s.io", version="v1"):
    spec: client.V1PodCertificateRequestSpec
    status: client.V1PodCertificateRequestStatus = Field(
        default_factory=client.V1PodCertificateRequestStatus
    )
