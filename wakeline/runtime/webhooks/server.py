"""The HTTPS server that the API server calls. Every worker runs one."""

import asyncio
import hmac
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import orjson
from aiohttp import web

from wakeline._internal.objects.documents import Json
from wakeline._internal.serving.webhook_calls import DEADLINE
from wakeline._internal.support import tasks
from wakeline.controller import Controller
from wakeline.errors import ReconcileError, SetupError
from wakeline.kube.cluster import Cluster
from wakeline.runtime.options import WebhookOptions
from wakeline.runtime.webhooks import registration
from wakeline.runtime.webhooks.certificates import Certificates
from wakeline.runtime.webhooks.reviews import Asker, Reviewer

_MAX_REQUEST = 256 * 2**20
"""A conversion brings a whole list."""


class WebhookServer:
    def __init__(
        self,
        controllers: Sequence[Controller[Any]],
        given: WebhookOptions,
        certificates: Certificates,
        clusters: Sequence[Cluster],
        namespace: str,
    ) -> None:
        self._clusters = clusters
        self._given = given
        self._certificates = certificates
        self._reviewers = {
            (action, controller.name): Reviewer(controller, namespace)
            for controller in controllers
            for action in registration.actions(controller)
        }

    async def run(self) -> None:
        application = web.Application(client_max_size=_MAX_REQUEST)
        prefix = "/{token}" if self._given.webhook_token else ""
        for path in ("/{action}/{controller}", "/{action}/{controller}/{selector}"):
            application.router.add_post(prefix + path, self._answer)
        runner = web.AppRunner(application, access_log=None, shutdown_timeout=1)
        await runner.setup()
        try:
            await tasks.together(self._listen(runner), self._certificates.run())
        finally:
            await runner.cleanup()

    async def _listen(self, runner: web.AppRunner) -> None:
        """Not before it is trusted: a worker that is listening gets its share of the requests."""
        await self._certificates.ready.wait()
        host, port = self._given.webhook_listen
        # The workers of one machine share the port, and the kernel deals the connections out.
        site = web.TCPSite(runner, host, port, ssl_context=self._certificates.tls, reuse_port=True)
        try:
            await site.start()
        except OSError as error:
            raise SetupError(f"{error.strerror}: choose another --webhook-listen") from None

    async def _answer(self, request: web.Request) -> web.Response:
        asked, token = request.match_info, self._given.webhook_token or ""
        if not hmac.compare_digest(asked.get("token", "").encode(errors="replace"), token.encode()):
            return web.Response(status=403, text="the token is wrong\n")
        is_scaling = asked["action"] == registration.SCALE
        action = "validate" if is_scaling else asked["action"]
        controller, _, cluster_id = asked["controller"].partition(".")
        if (reviewer := self._reviewers.get((action, controller))) is None:
            return web.Response(status=404, text="this worker has no such webhook\n")
        asker = Asker(await self._cluster_with(cluster_id), _deadline(request))
        try:
            review = orjson.loads(await request.read())
            if is_scaling:
                selector = bytes.fromhex(asked.get("selector", "")).decode()
                scaled = await self._scaled_object(reviewer.kind.path, review["request"]["object"])
                answer = await reviewer.answer_scaling(review, scaled, selector, asker)
            else:
                answer = await reviewer.answer(action, review, asker)
        except (ValueError, LookupError, TypeError, AttributeError):
            return web.Response(
                status=400, text="this is not a review request from an API server\n"
            )
        return web.Response(body=orjson.dumps(answer), content_type="application/json")

    async def _cluster_with(self, identity: str) -> Cluster | None:
        if len(self._clusters) == 1:
            return self._clusters[0]
        # All at once, so that one that is down does not hold up the others' requests.
        asking = [asyncio.create_task(_if_it_is(x, identity)) for x in self._clusters if identity]
        try:
            for answer in asyncio.as_completed(asking):
                if found := await answer:
                    return found
        finally:
            await tasks.cancel(*asking)
        return None

    async def _scaled_object(self, resource: str, scale: Json) -> Json | None:
        """A review does not say which cluster it is from, but a UID is unique."""
        names = scale["metadata"]
        for cluster in self._clusters:
            with suppress(ReconcileError):
                found = await cluster.get(resource, names.get("namespace", ""), names["name"])
                if found and found["metadata"]["uid"] == names.get("uid", found["metadata"]["uid"]):
                    return found
        return None


async def _if_it_is(cluster: Cluster, identity: str) -> Cluster | None:
    with suppress(ReconcileError):
        return cluster if await cluster.identity() == identity else None
    return None


def _deadline(request: web.Request) -> float:
    """The API server says how long it waits, in whole seconds. The answer needs a part of that."""
    said = re.fullmatch(r"(\d{1,2})s", request.query.get("timeout", ""))
    return max(int(said[1]) - 1, 0.5) if said else DEADLINE
