"""The kinds of apiregistration.k8s.io/v1.

`make kinds` writes this file, from the `kubernetes` package.
"""

from kubernetes import client
from pydantic import Field

from wakeline._internal.models.typed_kind import TypedKind


class APIService(TypedKind, group="apiregistration.k8s.io", version="v1", namespaced=False):
    spec: client.V1APIServiceSpec
    status: client.V1APIServiceStatus = Field(default_factory=client.V1APIServiceStatus)
