"""The page's server: on loopback, for loopback's names only, and with data for the token only."""

import asyncio
import gc
import secrets
import signal
from collections.abc import Callable, Sequence
from importlib.resources import files
from pathlib import Path

import uvloop
from aiohttp import web
from aiohttp.typedefs import Handler

from wakeline._internal.support import tasks
from wakeline.errors import SetupError
from wakeline.events.log import LogSettings
from wakeline.events.reports import KindReport
from wakeline.ui import link
from wakeline.ui.exported import Exported
from wakeline.ui.live import Live
from wakeline.ui.routes import routes

_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css"}
_STATIC = {
    "/" + each.name.replace("index.html", ""): each
    for each in (files("wakeline.ui") / "static").iterdir()
    if Path(each.name).suffix in _TYPES
}
_OUR_NAMES = ("127.0.0.1", "localhost")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
_ALLOCATIONS_PER_COLLECTION = 50_000


def run(
    log: LogSettings | Path,
    kinds: Sequence[KindReport],
    port: int,
    given_token: str | None,
    announce: Callable[[str], None],
) -> None:
    """`announce` is given the page's link, once it is served."""

    async def serve() -> None:
        source = Exported(log, kinds) if isinstance(log, Path) else Live(log, kinds)
        token = given_token or secrets.token_urlsafe(24)
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        runner = web.AppRunner(
            _application(source, token),
            access_log=None,
            shutdown_timeout=0.1,
            handler_cancellation=True,
        )
        await runner.setup()
        try:
            await _listen(runner, port)
            # A token that was given is known already, and this line may go to a log.
            shown = link(runner.addresses[0][1], "<your --ui-token>" if given_token else token)
            announce(shown)
            await tasks.race(source.run(), stop.wait())
        finally:
            await runner.cleanup()

    gc.freeze()  # What is imported lives for good, and so does most of what a large log adds.
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    uvloop.run(serve())


async def _listen(runner: web.AppRunner, port: int) -> None:
    try:
        await web.TCPSite(runner, "127.0.0.1", port).start()
    except OSError as error:
        raise SetupError(f"{error.strerror}: choose another --ui-port") from None


def _application(source: Live | Exported, token: str) -> web.Application:
    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        # Another site's name can be made to resolve to loopback. Any port may be a tunnel's.
        if request.headers.get("Host", "").partition(":")[0].lower() not in _OUR_NAMES:
            return _refusal(403, "open this page as 127.0.0.1 or localhost")
        offered = request.headers.get("Authorization", "").encode(errors="replace")
        is_trusted = secrets.compare_digest(offered, f"Bearer {token}".encode())
        if not (is_trusted or request.path in _STATIC):
            wrong = "that token is wrong, or from an earlier start: " * bool(offered[7:].strip())
            return _refusal(401, f"{wrong}open the link that `wakeline ui` printed, with its token")
        try:
            response = await handler(request)
        except SetupError as error:
            return _refusal(503, str(error))
        except web.HTTPBadRequest as error:
            return _refusal(error.status, error.text or "")
        response.headers.update(_HEADERS)
        return response

    async def static(request: web.Request) -> web.Response:
        file = _STATIC[request.path]
        text = file.read_text(encoding="utf-8")
        return web.Response(text=text, content_type=_TYPES[Path(file.name).suffix])

    application = web.Application(middlewares=[guard])
    application.add_routes([*(web.get(path, static) for path in _STATIC), *routes(source)])
    return application


def _refusal(status: int, why: str) -> web.Response:
    return web.Response(status=status, text=why, headers=_HEADERS)
