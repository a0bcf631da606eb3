"""/healthz, /readyz and /metrics.

On the event loop, so that a blocked loop fails them. A web framework would cost each process 13 MB.
"""

import asyncio
from contextlib import closing, suppress
from http import HTTPStatus
from typing import NamedTuple

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest

from wakeline.errors import SetupError
from wakeline.events.log import Log
from wakeline.runtime.gauges import Gauges
from wakeline.runtime.status.responder import StatusResponder

_PATIENCE = 30


class _Answer(NamedTuple):
    status: HTTPStatus
    body: bytes
    content_type: str = "text/plain; charset=utf-8"


class _Probes:
    def __init__(self, responder: StatusResponder, log: Log) -> None:
        self._health = responder.health
        # Apart from the process's registry, which another manager may share.
        self._gauges = CollectorRegistry()
        self._gauges.register(Gauges(responder, log))

    async def serve_one(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(OSError, EOFError, asyncio.LimitOverrunError):
            async with asyncio.timeout(_PATIENCE):
                method, _, rest = (await reader.readuntil(b"\r\n\r\n")).partition(b" ")
                status, body, content_type = self._answer(method, rest.partition(b" ")[0])
                head = (
                    f"HTTP/1.1 {status.value} {status.phrase}\r\n"
                    f"Content-Type: {content_type}\r\n"
                    f"Content-Length: {len(body)}\r\n"
                    "Connection: close\r\n\r\n"
                )
                writer.write(head.encode() + (b"" if method == b"HEAD" else body))
                await writer.drain()

    def _answer(self, method: bytes, target: bytes) -> _Answer:
        if method not in (b"GET", b"HEAD"):
            return _Answer(HTTPStatus.METHOD_NOT_ALLOWED, b"use GET\n")
        match target.partition(b"?")[0]:
            case b"/healthz":  # No outside server's outage fails this: a restart would fix nothing.
                return _verdict(self._health.unmended)
            case b"/readyz":
                return _verdict(self._health.problems)
            case b"/readyz/webhooks":  # They need neither NATS nor the store.
                return _verdict({k: v for k, v in self._health.problems.items() if k == "webhooks"})
            case b"/metrics":
                body = generate_latest() + generate_latest(self._gauges)
                return _Answer(HTTPStatus.OK, body, CONTENT_TYPE_LATEST)
        return _Answer(HTTPStatus.NOT_FOUND, b"ask for /healthz, /readyz or /metrics\n")


def _verdict(problems: dict[str, str]) -> _Answer:
    if not problems:
        return _Answer(HTTPStatus.OK, b"ok\n")
    lines = "".join(f"{part}: {what}\n" for part, what in sorted(problems.items()))
    return _Answer(HTTPStatus.SERVICE_UNAVAILABLE, lines.encode(errors="replace"))


async def serve(address: tuple[str | None, int], responder: StatusResponder, log: Log) -> None:
    try:
        server = await asyncio.start_server(_Probes(responder, log).serve_one, *address)
    except OSError as error:
        raise SetupError(f"{error.strerror}: choose another --listen") from None
    with closing(server):
        await asyncio.Future()
