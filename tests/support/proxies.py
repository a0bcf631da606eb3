"""Loopback proxies in front of the tests' own servers, which misbehave on request."""

import asyncio
import json
import re
import ssl
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field

import aiohttp
from aiohttp import web
from yarl import URL

from tests.support.waiting import until
from wakeline.localstack.ports import free_port


def trusting(api):
    trust = ssl.create_default_context(cafile=api.keys.certificate)
    trust.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return trust


class Background:
    def __init__(self):
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self._await(self._open())

    def _await(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(30)

    def close(self):
        async def end():
            await self._close()
            others = asyncio.all_tasks() - {asyncio.current_task()}
            for task in others:
                task.cancel()
            await asyncio.gather(*others, return_exceptions=True)

        self._await(end())
        self._loop.call_soon_threadsafe(self._loop.stop)


@dataclass
class Seen:
    line: str
    """Such as `PATCH /apis/...?query`."""
    body: bytes
    time: float = field(default_factory=time.monotonic)
    status: int | None = None


@dataclass
class Rule:
    pattern: str
    answer: dict | None = None
    after: bool = False
    times: int = 1
    skip: int = 0
    reached: bool = False
    verdict: str | None = None

    def wait(self):
        until(lambda: self.reached)

    def release(self):
        self.verdict = "release"

    def drop(self):
        self.verdict = "drop"


@dataclass
class Stream:
    response: web.StreamResponse
    transport: asyncio.Transport
    mode: str = "pass"


class HttpProxy(Background):
    """In front of an API server, or of a Docker engine's socket."""

    def __init__(self, api=None, docker=None):
        self._api, self._docker = api, docker
        self.seen, self._rules, self.streams = [], [], []
        super().__init__()

    def hold(self, pattern, *, after=False, skip=0):
        """Hold a request on its way to the server, or `after` it, its answer."""
        self._rules.append(rule := Rule(pattern, after=after, skip=skip))
        return rule

    def refuse(self, pattern, times=1, **answer):
        self._rules.append(rule := Rule(pattern, answer, times=times))
        return rule

    def matching(self, pattern):
        return [each for each in self.seen if re.search(pattern, each.line)]

    def spoil_watches(self, mode):
        """`discard` loses every byte from now on. `halve` cuts the next line in two."""
        for stream in until(lambda: list(self.streams)):
            stream.mode = mode

    def cut_watches(self):
        for stream in until(lambda: list(self.streams)):
            self._loop.call_soon_threadsafe(stream.transport.abort)

    def inject(self, change):
        for stream in until(lambda: list(self.streams)):
            self._await(stream.response.write(json.dumps(change).encode() + b"\n"))

    async def _open(self):
        self._runner = web.ServerRunner(
            web.Server(self._handle, handler_cancellation=True), shutdown_timeout=0.1
        )
        await self._runner.setup()
        if self._docker:
            self.url = f"unix://{self._docker.socket}-{(port := free_port())}"
            self._upstream, connector = "http://docker", aiohttp.UnixConnector(self._docker.socket)
            await web.UnixSite(self._runner, self.url.removeprefix("unix://")).start()
        else:
            trust = trusting(self._api)
            identity = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            identity.load_cert_chain(*self._api.keys)
            self.url = f"https://127.0.0.1:{(port := free_port())}"
            self._upstream, connector = self._api.url, aiohttp.TCPConnector(ssl=trust, limit=0)
            await web.TCPSite(self._runner, "127.0.0.1", port, ssl_context=identity).start()
        self._session = aiohttp.ClientSession(connector=connector, timeout=aiohttp.ClientTimeout())

    async def _close(self):
        await self._runner.cleanup()
        await self._session.close()

    def _rule_for(self, line):
        for rule in self._rules:
            if rule.times and re.search(rule.pattern, line):
                if rule.skip:
                    rule.skip -= 1
                else:
                    rule.times -= 1
                    return rule
        return None

    async def _handle(self, request):
        seen = Seen(f"{request.method} {request.raw_path}", await request.content.read())
        self.seen.append(seen)
        rule = self._rule_for(seen.line)
        if rule and rule.answer:
            rule.reached = True
            return web.Response(**rule.answer)
        try:
            if rule and not rule.after:
                await self._pause(rule)
            headers = {k: v for k, v in request.headers.items() if k.lower() != "host"}
            url = URL(self._upstream + request.raw_path, encoded=True)
            async with self._session.request(
                request.method, url, data=seen.body or None, headers=headers
            ) as answer:
                seen.status = answer.status
                if "watch=true" in seen.line and answer.ok:
                    return await self._relay(request, answer)
                body = await answer.read()
                if rule and rule.after:
                    await self._pause(rule)
                return web.Response(
                    status=answer.status, body=body, content_type=answer.content_type
                )
        except (aiohttp.ClientError, ConnectionError):
            if request.transport:
                request.transport.abort()
            return web.Response(status=502)

    async def _pause(self, rule):
        rule.reached = True
        while rule.verdict is None:
            await asyncio.sleep(0.01)
        if rule.verdict == "drop":
            raise ConnectionError

    async def _relay(self, request, answer):
        stream = Stream(web.StreamResponse(), request.transport)
        await stream.response.prepare(request)
        self.streams.append(stream)
        try:
            async for chunk in answer.content.iter_any():
                if stream.mode == "halve":
                    await stream.response.write(chunk[: len(chunk) // 2])
                    return stream.response
                if stream.mode == "pass":
                    await stream.response.write(chunk)
            if stream.mode == "discard":
                await asyncio.Future()
            return stream.response
        finally:
            self.streams.remove(stream)


class TcpProxy(Background):
    """`cut` leaves connections open and moves no bytes, as a broken network does.

    With `tunnel`, `http` or `socks`, it is a proxy that takes every request to its one target.
    """

    def __init__(self, target, *, tunnel=None, keys=None):
        self.port, self._target, self._tunnel = free_port(), target, tunnel
        self._identity = None
        if keys:  # Its own clients speak TLS to it.
            self._identity = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            self._identity.load_cert_chain(*keys)
        self.cut = False
        self.refuses = False
        self.connections = []
        self._near, self._far = set(), set()
        super().__init__()

    def hang_up(self, *, tell_clients=True):
        """End every connection, and refuse new ones for as long as `refuses` stays set."""

        async def abort():
            self.refuses += 1
            self.cut = self.cut or not tell_clients
            for writer in self._far | (self._near if tell_clients else set()):
                writer.transport.abort()

        self._await(abort())

    async def _open(self):
        self._server = await asyncio.start_server(
            self._handle, "127.0.0.1", self.port, ssl=self._identity
        )

    async def _close(self):
        self._server.close()

    async def _handle(self, reader, writer):
        self.connections.append(time.monotonic())
        far_writer = None
        self._near.add(writer)
        with suppress(OSError, EOFError, asyncio.CancelledError):
            if self.refuses:
                raise ConnectionRefusedError
            if self._tunnel == "socks":
                await self._accept_socks(reader, writer)
            elif self._tunnel:
                await reader.readuntil(b"\r\n\r\n")
                writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._target)
            self._far.add(far_writer)
            await asyncio.gather(self._pump(reader, far_writer), self._pump(far_reader, writer))
        self._near.discard(writer)
        self._far.discard(far_writer)
        writer.close()

    async def _accept_socks(self, reader, writer):
        _, methods = await reader.readexactly(2)
        await reader.readexactly(methods)
        writer.write(b"\5\0")
        *_, name_length = await reader.readexactly(5)
        await reader.readexactly(name_length + 2)
        writer.write(b"\5\0\0\1" + bytes(6))

    async def _pump(self, reader, writer):
        with suppress(OSError):
            while True:
                chunk = await reader.read(2**16)
                while self.cut:
                    await asyncio.sleep(0.02)
                if not chunk:
                    break
                writer.write(chunk)
                await writer.drain()
        while self.cut:
            await asyncio.sleep(0.02)
        writer.close()
