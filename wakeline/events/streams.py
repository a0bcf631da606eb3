"""Finding, creating and enlarging a JetStream stream."""

import logging
from collections.abc import Iterator
from typing import NamedTuple

import orjson
from nats.aio.client import Client
from nats.errors import NoRespondersError
from nats.js import api

from wakeline._internal.objects.documents import Json
from wakeline.events.connection import NO_JETSTREAM, LogUnavailable, translated_errors

logger = logging.getLogger("wakeline")

_PATIENCE = 3
_STREAM_NOT_FOUND = 10059
_NO_SPACE = 10047
_NANOSECONDS = 10**9


class Limit(NamedTuple):
    flag: str
    given: float | None


async def call(client: Client, operation: str, request: Json, within: float = _PATIENCE) -> Json:
    """JetStream's API in plain JSON. The client lacks some of it, and its models decode slowly."""
    with translated_errors():
        try:
            message = await client.request(f"$JS.API.{operation}", orjson.dumps(request), within)
        except NoRespondersError:
            raise LogUnavailable(NO_JETSTREAM) from None
    answer: Json = orjson.loads(message.data)
    if error := answer.get("error"):
        raise LogUnavailable(error.get("description") or NO_JETSTREAM, error.get("err_code"))
    return answer


async def stream_info(client: Client, stream: str) -> api.StreamInfo | None:
    try:
        with translated_errors():
            return await client.jetstream(timeout=_PATIENCE).stream_info(stream)
    except LogUnavailable as error:
        if error.code == _STREAM_NOT_FOUND:
            return None
        raise


async def ensure_stream(
    client: Client, config: api.StreamConfig, size: Limit, age: Limit | None = None
) -> api.StreamInfo:
    """A new stream, or the one of that name with its limits raised to those given."""
    name = str(config.name)
    if found := await stream_info(client, name):
        changes = list(_changed_limits(found.config, size, age))
        if not changes or found.config.subjects != config.subjects:  # The latter is not ours.
            return found
        for field, wanted, flag in changes:
            await _raise_limit(client, name, field, wanted, flag)
        return await stream_info(client, name) or found
    try:
        with translated_errors():
            return await client.jetstream(timeout=_PATIENCE).add_stream(config)
    except LogUnavailable as error:
        # NATS has more than one error for the loser of a race, so look instead of matching them.
        if found := await stream_info(client, name):
            return found
        hint = f": lower {size.flag}, or give NATS more disk" * (error.code == _NO_SPACE)
        raise LogUnavailable(f"cannot create the stream {name}: {error}{hint}") from None


def _changed_limits(
    config: api.StreamConfig, size: Limit, age: Limit | None
) -> Iterator[tuple[str, int, str]]:
    """The field, its wanted value in the server's unit, and the flag that gave it."""
    if size.given and size.given != config.max_bytes:
        yield "max_bytes", int(size.given), size.flag
    if age and age.given and age.given != config.max_age:
        yield "max_age", int(age.given * _NANOSECONDS), age.flag


async def _raise_limit(client: Client, stream: str, field: str, wanted: int, flag: str) -> None:
    """Never lower it: NATS would drop the oldest messages, whatever they hold."""
    # As the server gives it, since the client's model drops the fields of newer servers.
    config = (await call(client, f"STREAM.INFO.{stream}", {}))["config"]
    if not 0 < config[field] <= wanted:
        logger.info("the stream %s keeps its limit, which is above %s", stream, flag)
        return
    try:
        await call(client, f"STREAM.UPDATE.{stream}", config | {field: wanted})
    except LogUnavailable as error:
        if error.code is None:
            raise
        logger.warning("cannot raise the limit of the stream %s to %s: %s", stream, flag, error)
    else:
        logger.info("raised the limit of the stream %s to %s", stream, flag)
