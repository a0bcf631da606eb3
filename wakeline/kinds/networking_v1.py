"""The kinds of networking.k8s.io/v1.

`make kinds` writes this file, from the `kubernetes` package.
"""

from kubernetes import client
from pydantic import Field

from wakeline._internal.models.typed_kind import TypedKind


class IPAddress(TypedKind, group="networking.k8s.io", version="v1", namespaced=False):
    spec: client.V1IPAddressSpec


class Ingress(TypedKind, group="networking.k8s.io", version="v1"):
    spec: client.V1IngressSpec = Field(default_factory=client.V1IngressSpec)
    status: client.V1IngressStatus = Field(default_factory=client.V1IngressStatus)


class IngressClass(TypedKind, group="networking.k8s.io", version="v1", namespaced=False):
    spec: client.V1IngressClassSpec = Field(default_factory=client.V1IngressClassSpec)


class NetworkPolicy(TypedKind, group="networking.k8s.io", version="v1"):
    spec: client.V1NetworkPolicySpec = Field(default_factory=client.V1NetworkPolicySpec)


class ServiceCIDR(TypedKind, group="networking.k8s.io", version="v1", namespaced=False):
    spec: client.V1ServiceCIDRSpec = Field(default_factory=client.V1ServiceCIDRSpec)
    status: client.V1ServiceCIDRStatus = Field(default_factory=client.V1ServiceCIDRStatus)
