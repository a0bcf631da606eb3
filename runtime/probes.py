"""/healthz, /readyz and /metrics."""

import asyncio

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest

from wakeline.errors import SetupError
from wakeline.events.log import Log
from wakeline.runtime.gauges import Gauges
from wakeline.runtime.status.responder import StatusResponder


async def serve(address: tuple[str | None, int], responder: StatusResponder, log: Log) -> None:
    async def alive(request: web.Request) -> web.Response:
        """No server's outage fails this: a restart would mend nothing. A blocked loop does."""
        return web.Response(text="ok\n")

    async def ready(request: web.Request) -> web.Response:
        problems = "".join(
            f"{part}: {what}\n" for part, what in sorted(responder.health.problems.items())
        )
        return web.Response(text=problems or "ok\n", status=503 if problems else 200)

    async def metrics(request: web.Request) -> web.Response:
        body = generate_latest() + generate_latest(gauges)
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_LATEST})

    # Apart from the process's registry, which another manager may share.
    gauges = CollectorRegistry()
    gauges.register(Gauges(responder, log))
    application = web.Application()
    routes = {"/healthz": alive, "/readyz": ready, "/metrics": metrics}
    application.add_routes(web.get(path, handler) for path, handler in routes.items())
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.TCPSite(runner, *address).start()
        await asyncio.Future()
    except OSError as error:
        raise SetupError(f"{error.strerror}: choose another --listen") from None
    finally:
        await runner.cleanup()
