"""The kinds of discovery.k8s.io/v1.

`make kinds` writes this file, from the `kubernetes` package.
"""

from kubernetes import client

from wakeline._internal.models.typed_kind import TypedKind


class EndpointSlice(TypedKind, group="discovery.k8s.io", version="v1"):
    address_type: str | None = None
    endpoints: list[client.V1Endpoint] | None = None
    ports: list[client.DiscoveryV1EndpointPort] | None = None
