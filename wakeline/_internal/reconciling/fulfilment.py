"""The requests by which Wakeline carries out a controller's intent, such as `ctx.ensure`."""

import asyncio
from collections.abc import AsyncIterator
from typing import Any, assert_never

from wakeline._internal.calls.backend import Send
from wakeline._internal.calls.intents import (
    CreateObject,
    Ensure,
    Intent,
    ListChildren,
    Maker,
    Owner,
    Place,
    Prune,
    Save,
)
from wakeline._internal.calls.kubernetes import Apply, Create, Delete, Get, ListObjects
from wakeline._internal.objects.documents import Json, patched, precondition
from wakeline._internal.reconciling import children
from wakeline.errors import ReconcileError

_BETWEEN_PAUSES = 25
"""Children. A request that the cache answers never waits, and so gives the other keys no turn."""


async def fulfil(intent: Intent, send: Send) -> Any:
    """Where a request's answer is the result, it is returned itself, and so is recorded once."""
    match intent:
        case Save():
            return await send(intent.request) if intent.request else None
        case Ensure():
            return await _ensure(intent, send)
        case CreateObject():
            body = children.to_create(intent.body, intent.owner, intent.maker.installation)
            return await send(Create(intent.resource, intent.namespace, body, intent.maker.manager))
        case ListChildren():
            return await _list_children(intent, send)
        case Prune():
            return await _prune(intent, send)
        case _:
            assert_never(intent)


async def _ensure(intent: Ensure, send: Send) -> Any:
    installation, manager = intent.maker
    body = children.to_apply(intent.body, intent.owner, installation)
    if existing := await send(Get(*intent.place, by=manager, wanted=body)):
        if why := children.obstacle(existing, body, installation, adopt=intent.adopt):
            name = body["metadata"]["name"]
            raise ReconcileError(f"{body['kind']} {name} {why}", reason="NameTaken")
        if children.is_applied(existing, body):
            return existing
        body = patched(body, {"metadata": precondition(existing)})
    return await send(Apply(*intent.place, body, manager, existing))


async def _list_children(intent: ListChildren, send: Send) -> list[Json]:
    found = await _children(intent.resource, intent.maker, intent.owner, send, intent.fresh)
    if intent.spared is None:
        return found
    due = _unwanted(found, intent.resource, intent.maker, intent.owner, intent.spared, send)
    going = {child["metadata"]["uid"] async for child in due}
    return [each for each in found if each["metadata"]["uid"] not in going] if going else found


async def _prune(intent: Prune, send: Send) -> None:
    maker, owner = intent.maker, intent.owner
    for resource in intent.resources:
        found = await _children(resource, maker, owner, send, fresh=False)
        async for child in _unwanted(found, resource, maker, owner, intent.spared, send):
            place = children.place_of(resource, child)
            # The cache has ruled most out. A deletion needs the API server's own word.
            actual = await send(Get(*place, by=maker.manager, fresh=True))
            if children.was_ensured(actual, owner):
                await send(Delete(*place, child["metadata"]["uid"]))


async def _children(
    resource: str, maker: Maker, owner: Owner, send: Send, fresh: bool
) -> list[Json]:
    selector, fields = f"{children.LABEL}={maker.installation}", {children.BY_OWNER: owner.uid}
    request = ListObjects(
        resource, owner.namespace, selector, fields, fresh, is_of_own_children=True
    )
    found: list[Json] = await send(request)
    controlled = [each for each in found if children.is_controlled_by(each, owner)]
    return found if len(controlled) == len(found) else controlled


async def _unwanted(
    found: list[Json],
    resource: str,
    maker: Maker,
    owner: Owner,
    spared: frozenset[Place],
    send: Send,
) -> AsyncIterator[Json]:
    """Those children that an earlier reconcile has ensured, and this one has not."""
    for number, child in enumerate(found, start=1):
        place = children.place_of(resource, child)
        if place in spared or "deletionTimestamp" in child["metadata"]:
            continue
        if number % _BETWEEN_PAUSES == 0:
            await asyncio.sleep(0)
        if children.was_ensured(await send(Get(*place, by=maker.manager)), owner):
            yield child
