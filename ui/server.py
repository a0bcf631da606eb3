"""The page's server: on loopback, for loopback's names only, and with data for the token only."""

import asyncio
import secrets
import signal
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

from wakeline._internal import tasks
from wakeline._internal.identity import Key
from wakeline.errors import SetupError
from wakeline.events.log import LogSettings
from wakeline.ui import catalogue, link
from wakeline.ui.sources import Exported, Live

_STATIC = {
    "/": ("index.html", "text/html"),
    "/page.js": ("page.js", "text/javascript"),
    "/page.css": ("page.css", "text/css"),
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


def run(
    log: LogSettings | Path, port: int, given_token: str | None, announce: Callable[[str], None]
) -> None:
    """`announce` is given the page's link, once it is served."""

    async def serve() -> None:
        source = Exported(log) if isinstance(log, Path) else Live(log)
        stop, token = asyncio.Event(), given_token or secrets.token_urlsafe(24)
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        runner = web.AppRunner(_application(source, token), access_log=None, shutdown_timeout=0.1)
        await runner.setup()
        try:
            await _listen(runner, port)
            # A token that was given is known already, and this line may go to a log.
            shown = link(runner.addresses[0][1], "<your --ui-token>" if given_token else token)
            announce(shown)
            await tasks.race(source.run(), stop.wait())
        finally:
            await runner.cleanup()

    asyncio.run(serve())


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
            return _refusal(401, "open the link that `wakeline ui` printed, with its token")
        try:
            response = await handler(request)
        except SetupError as error:
            return _refusal(503, str(error))
        response.headers.update(_HEADERS)
        return response

    async def static(request: web.Request) -> web.Response:
        name, type = _STATIC[request.path]
        text = (files("wakeline.ui") / "static" / name).read_text(encoding="utf-8")
        return web.Response(text=text, content_type=type)

    async def overview(request: web.Request) -> web.Response:
        return web.json_response(await source.overview())

    async def objects(request: web.Request) -> web.Response:
        return web.json_response(source.catalogue.search(request.query.get("search", "")))

    async def timeline(request: web.Request) -> web.Response:
        key = Key(*(request.query.get(field, "") for field in Key._fields))
        return web.json_response(catalogue.story_of(key, await source.records(key)))

    data = {"/api/overview": overview, "/api/objects": objects, "/api/timeline": timeline}
    application = web.Application(middlewares=[guard])
    application.add_routes(
        web.get(*each) for each in (dict.fromkeys(_STATIC, static) | data).items()
    )
    return application


def _refusal(status: int, why: str) -> web.Response:
    return web.Response(status=status, text=why, headers=_HEADERS)
