"""Where each request of a live reconcile goes: to the cluster, its cache, a service or chance."""

from collections.abc import Awaitable
from typing import Any, assert_never

import msgspec
from msgspec.structs import replace

from wakeline._internal.calls import kubernetes, providers, randomness
from wakeline._internal.calls.backend import Request
from wakeline._internal.calls.kubernetes import (
    Apply,
    Cache,
    Identity,
    Kubernetes,
    KubernetesRequest,
    ListMetadata,
    ListObjects,
    Patch,
)
from wakeline._internal.calls.service_calls import ServiceCall
from wakeline._internal.objects.documents import Json, patched, precondition
from wakeline._internal.reconciling import applying, children
from wakeline.controller import Controller


class Routes(msgspec.Struct, frozen=True):
    controller: Controller[Any]
    cluster: Kubernetes
    cache: Cache | None = None
    namespace: str = ""
    """The only one that is served, if any."""
    is_for_a_task: bool = False
    provide: providers.Provide | None = None
    """Without it, the controller's services must be instances."""

    def send(self, request: Request) -> Awaitable[Any]:
        if isinstance(request, ServiceCall):
            return self._call_service(request)
        if isinstance(request, KubernetesRequest):
            return self._ask_kubernetes(request)
        if isinstance(request, randomness.Draw):
            return randomness.answer(request, randomness.ENTROPY)
        assert_never(request)

    def _call_service(self, call: ServiceCall) -> Awaitable[Any]:
        operation = call.operation
        if self.provide:
            return operation.serve(self.provide(operation), call.arguments)
        return operation.serve(providers.find(self.controller.services, operation), call.arguments)

    def _ask_kubernetes(self, request: KubernetesRequest) -> Awaitable[Any]:
        if isinstance(request, (ListObjects, ListMetadata)):
            request = self._within_our_namespace(request)
        elif isinstance(request, Identity) and self.is_for_a_task:
            # A periodic task may delete things on the strength of the answer, so it gets no cache.
            request = Identity(fresh=True)
        elif isinstance(request, Apply) and request.existing:
            return self._apply_over(request.existing, request)
        return self._send(request)

    def _within_our_namespace(
        self, request: ListObjects | ListMetadata
    ) -> ListObjects | ListMetadata:
        is_namespaced = self.controller.resources[request.resource].__kind__.namespaced
        namespace = (request.namespace or self.namespace) if is_namespaced else ""
        return request if namespace == request.namespace else replace(request, namespace=namespace)

    async def _apply_over(self, existing: Json, request: Apply) -> Any:
        first, body = applying.plan(existing, request.body)
        if first:
            patch = Patch(*request.place, patched(first, {"metadata": precondition(body)}))
            version = (await self._send(patch))["metadata"]["resourceVersion"]
            body = patched(body, {"metadata": {"resourceVersion": version}})
        return await self._send(replace(request, body=body))

    def _send(self, request: KubernetesRequest) -> Awaitable[Any]:
        if self.cache:
            return self.cache.send(request)
        if isinstance(request, ListObjects):
            request = children.without_the_label(request)
        return kubernetes.send(self.cluster, request)
