"""Calling one of an author's webhooks, with its context and within its deadline."""

import asyncio
import inspect
from dataclasses import dataclass
from functools import partial
from typing import Any

from msgspec.structs import replace

from wakeline._internal.calls import kubernetes
from wakeline._internal.calls.kubernetes import Get, Kubernetes, ListObjects
from wakeline._internal.objects.documents import Json
from wakeline._internal.reconciling.registrations import Webhook
from wakeline._internal.secrets import secret_copies
from wakeline._internal.secrets.declarations import Declarations
from wakeline._internal.secrets.redaction import Redactor
from wakeline.controller import Controller
from wakeline.errors import ReconcileError
from wakeline.resource import Resource
from wakeline.webhook_context import WebhookContext

DEADLINE = 9.0
"""The API server waits 10 s by default, and would then give an error that names no cause."""


@dataclass
class Caller:
    """For one request."""

    controller: Controller[Any]
    cluster: Kubernetes | None
    """`None` if it is not known which one has asked."""
    sensitive: Declarations
    redactor: Redactor
    namespace: str = ""
    """The only one that is served, if any."""
    deadline: float = DEADLINE

    def __post_init__(self) -> None:
        self._of_the_object = self.redactor.confidential()

    async def call(self, webhook: Webhook, obj: Resource, *others: object) -> object:
        if webhook.takes_context:
            facts, settings = self.controller.facts(), self.controller.settings
            others += (WebhookContext(facts, self._read, obj.metadata.namespace, settings),)
        if not inspect.isawaitable(result := webhook.function(obj, *others)):
            return result
        limit = asyncio.timeout(self.deadline)
        try:
            async with limit:
                return await result
        except TimeoutError:
            if not limit.expired():
                raise
        raise ReconcileError(f"it took more than {self.deadline:g} s, and the API server waits")

    def require_no_secret_in(self, before: Json, after: Json) -> None:
        """An API server sends no credentials, so whoever reaches our port could get this answer."""
        if self.redactor.confidential() == self._of_the_object:
            return
        is_copied_in = partial(self.redactor.is_copied_in, spared=self._of_the_object)
        copied, asked = (secret_copies.annotations(each, is_copied_in) for each in (after, before))
        if copied.keys() - asked.keys():
            raise ReconcileError(
                "a defaulter may not copy a sensitive value out of another object: "
                "refer to that object by name, and read it in the reconcile"
            )

    async def _read(self, request: Get | ListObjects) -> Any:
        if self.cluster is None:
            raise ReconcileError(
                "the request does not say which of the worker's clusters it is from: "
                "register the webhooks with `wakeline install --webhook-url`"
            )
        kind = self.controller.resources[request.resource].__kind__
        if isinstance(request, ListObjects):
            namespace = (request.namespace or self.namespace) if kind.namespaced else ""
            request = replace(request, namespace=namespace)
        found = await kubernetes.send(self.cluster, request)
        for each in found if isinstance(found, list) else [found]:
            self.redactor.hide_object(each, self.sensitive.of(kind))
        return found
