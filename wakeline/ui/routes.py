"""The page's data, as JSON routes. Each only reads."""

from functools import partial

from aiohttp import web

from wakeline._internal.objects.identity import Key
from wakeline._internal.support import tasks
from wakeline.replay import files
from wakeline.ui import story
from wakeline.ui.exported import Exported
from wakeline.ui.listing import Filter
from wakeline.ui.live import Live

_MOMENTS = 200
_LARGEST_NUMBER = 2**37
"""As a time in seconds, it is the latest that a record may have."""


def routes(source: Live | Exported) -> list[web.RouteDef]:
    async def chosen(request: web.Request) -> Key:
        return (await source.listing(needs_workers=False)).resolved(_key(request))

    async def overview(request: web.Request) -> web.Response:
        return web.json_response(await source.overview())

    async def objects(request: web.Request) -> web.Response:
        wanted = _filter(request)
        listing = await source.listing(needs_workers=bool(wanted.cause))
        around = (
            listing.resolved(_key(request, "around.")) if "around.kind" in request.query else None
        )
        return web.json_response(listing.objects(wanted, int(_number(request, "offset")), around))

    async def stuck(request: web.Request) -> web.Response:
        listing = await source.listing(needs_workers=True)
        return web.json_response(listing.causes(_filter(request), int(_number(request, "offset"))))

    async def activity(request: web.Request) -> web.Response:
        return web.json_response(source.activity(request.query.get("kind", "")))

    async def family(request: web.Request) -> web.Response:
        listing = await source.listing(needs_workers=False)
        return web.json_response(listing.family(listing.resolved(_key(request))))

    async def timeline(request: web.Request) -> web.Response:
        last = int(_number(request, "last")) or _MOMENTS
        records = await source.records(await chosen(request))
        # A long one takes a while, in which the other routes must answer.
        return web.json_response(await tasks.in_thread(partial(story.told, records, last)))

    async def moment(request: web.Request) -> web.Response:
        at = _number(request, "at")
        return web.json_response(story.as_it_was(await source.records(await chosen(request)), at))

    async def export(request: web.Request) -> web.Response:
        if not (records := await source.records(await chosen(request))):
            raise web.HTTPBadRequest(text="the log has nothing on this object")
        return web.Response(body=files.as_json_lines(records), content_type="application/jsonl")

    handlers = (overview, objects, stuck, activity, family, timeline, moment, export)
    return [web.get(f"/api/{each.__name__}", each) for each in handlers]


def _key(request: web.Request, prefix: str = "") -> Key:
    return Key(*(request.query.get(prefix + field, "") for field in Key._fields))


def _filter(request: web.Request) -> Filter:
    owner = _key(request, "owner.")
    return Filter(
        search=request.query.get("search", ""),
        kind=request.query.get("kind", ""),
        cause=request.query.get("cause", ""),
        owner=owner if owner.name else None,
    )


def _number(request: web.Request, name: str) -> float:
    try:
        if 0 <= (number := float(request.query.get(name) or 0)) <= _LARGEST_NUMBER:
            return number
    except ValueError:
        pass
    raise web.HTTPBadRequest(text=f"the address has a bad `{name}`: it takes a number from 0 up")
