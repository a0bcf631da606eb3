"""The HTTPS server that the API server calls. Every worker runs one."""

import hmac
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import orjson
from aiohttp import web

from wakeline._internal.objects.documents import Json
from wakeline._internal.support import tasks
from wakeline.controller import Controller
from wakeline.errors import ReconcileError, SetupError
from wakeline.kube.cluster import Cluster
from wakeline.runtime.options import WebhookOptions
from wakeline.runtime.webhooks import registration
from wakeline.runtime.webhooks.certificates import Certificates
from wakeline.runtime.webhooks.reviews import Reviewer

_MAX_REQUEST = 256 * 2**20
"""A conversion brings a whole list."""


class WebhookServer:
    def __init__(
        self,
        controllers: Sequence[Controller[Any]],
        given: WebhookOptions,
        certificates: Certificates,
        clusters: Sequence[Cluster],
    ) -> None:
        self._clusters = clusters
        self._given = given
        self._certificates = certificates
        self._reviewers = {
            (action, controller.name): Reviewer(controller)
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
        if (reviewer := self._reviewers.get((action, asked["controller"]))) is None:
            return web.Response(status=404, text="this worker has no such webhook\n")
        try:
            review = orjson.loads(await request.read())
            if is_scaling:
                selector = bytes.fromhex(asked.get("selector", "")).decode()
                scaled = await self._scaled_object(reviewer.kind.path, review["request"]["object"])
                answer = reviewer.answer_scaling(review, scaled, selector)
            else:
                answer = reviewer.answer(action, review)
        except (ValueError, LookupError, TypeError, AttributeError):
            return web.Response(
                status=400, text="this is not a review request from an API server\n"
            )
        return web.Response(body=orjson.dumps(answer), content_type="application/json")

    async def _scaled_object(self, resource: str, scale: Json) -> Json | None:
        """A review does not say which cluster it is from, but a UID is unique."""
        names = scale["metadata"]
        for cluster in self._clusters:
            with suppress(ReconcileError):
                found = await cluster.get(resource, names.get("namespace", ""), names["name"])
                if found and found["metadata"]["uid"] == names.get("uid", found["metadata"]["uid"]):
                    return found
        return None
