"""/healthz, /readyz and /metrics."""

import asyncio

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, REGISTRY, generate_latest

from wakeline.cli.operating.desk import Desk
from wakeline.cli.operating.gauges import Gauges
from wakeline.errors import SetupError
from wakeline.events.log import Log


async def serve(address: tuple[str | None, int], desk: Desk, log: Log) -> None:
    async def alive(request: web.Request) -> web.Response:
        """No server's outage fails this: a restart would mend nothing. A blocked loop does."""
        return web.Response(text="ok\n")

    async def ready(request: web.Request) -> web.Response:
        problems = "".join(
            f"{part}: {what}\n" for part, what in sorted(desk.health.problems.items())
        )
        return web.Response(text=problems or "ok\n", status=503 if problems else 200)

    async def metrics(request: web.Request) -> web.Response:
        return web.Response(body=generate_latest(), headers={"Content-Type": CONTENT_TYPE_LATEST})

    REGISTRY.register(Gauges(desk, log))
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
