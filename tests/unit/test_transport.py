"""HTTP as proxies and load balancers bend it, from a server that sends the bytes it is given."""

import asyncio
import re
import socket
import ssl
from contextlib import asynccontextmanager

import pytest
import uvloop
from yarl import URL

from wakeline import ApiError
from wakeline.kube import dialing
from wakeline.kube.config import Access
from wakeline.kube.transport import Transport

WHOLE = b'HTTP/1.1 200 OK\r\nContent-Length: 7\r\n\r\n{"a":1}'
CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
HANG_UP = b"(hang up)"


class Script:
    """It answers each request with the next of its answers, a byte at a time."""

    def __init__(self, answers):
        self.answers, self.requests, self.connections = list(answers), [], 0

    async def serve(self, reader, writer):
        self.connections += 1
        try:
            while True:
                head = await reader.readuntil(b"\r\n\r\n")
                length = re.search(rb"Content-Length: (\d+)", head)
                self.requests.append(
                    head + await reader.readexactly(int(length[1]) if length else 0)
                )
                answer, hangs_up, _ = self.answers.pop(0).partition(HANG_UP)
                for byte in answer:
                    writer.write(bytes([byte]))
                    await asyncio.sleep(0)
                if hangs_up:
                    return
        except (asyncio.IncompleteReadError, ConnectionError):
            pass
        finally:
            writer.close()


@asynccontextmanager
async def answering(*answers, user=None, as_proxy=False):
    script = Script(answers)
    async with await asyncio.start_server(script.serve, "127.0.0.1", 0) as server:
        address = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
        cluster = {"server": f"http://{address}/base/"}
        if as_proxy:
            cluster = {"server": "http://api.invalid:81", "proxy-url": f"http://me:p%40@{address}"}
        transport = Transport(Access(cluster, user or {}))
        try:
            yield transport, script
        finally:
            await transport.close()


@pytest.mark.parametrize(
    ("answer", "connections"),
    [
        (WHOLE, 1),
        (CHUNKED + b'3\r\n{"a\r\n4\r\n":1}\r\n0\r\n\r\n', 1),
        (b"HTTP/1.1 103 Early Hints\r\n\r\n" + WHOLE, 1),
        (WHOLE.replace(b"OK", b"OK\r\nConnection: close"), 2),
        (b'HTTP/1.0 200 OK\r\n\r\n{"a":1}' + HANG_UP, 2),
        (WHOLE.replace(b"\r", b""), 1),
        (CHUNKED + b'7  \r\n{"a":1}\r\n0\r\n\r\n', 1),
        (WHOLE.replace(b"OK", b"OK\r\nVia: one,\r\n two"), 1),
    ],
    ids=["length", "chunks", "hints", "close", "until-closed", "bare-lf", "spaces", "folded"],
)
async def test_each_way_to_frame_an_answer(answer, connections):
    async with answering(answer, answer) as (transport, script):
        for _ in range(2):
            assert await transport.request("PATCH", "/x", body={"é": 1}) == {"a": 1}
    assert script.connections == connections
    assert script.requests[0].startswith(b"PATCH /base/x HTTP/1.1\r\n")
    assert b"\r\nAccept-Encoding: gzip\r\n" in script.requests[0]
    assert script.requests[0].endswith('{"é":1}'.encode())


@pytest.mark.parametrize(
    "answer", [WHOLE[:-1] + HANG_UP, CHUNKED + b'7\r\n{"a":1}\r\n' + HANG_UP, b"SSH-2.0\r\n"]
)
async def test_an_answer_that_is_cut_off_or_no_http_is_a_passing_error(answer):
    async with answering(answer) as (transport, _):
        with pytest.raises(ApiError, match="refused or lost") as raised:
            await transport.request("GET", "/x")
    assert raised.value.transient


async def test_a_late_answer_is_never_taken_for_the_next_requests():
    late = WHOLE[:-3]
    async with answering(late, WHOLE.replace(b"1}", b"2}")) as (transport, script):
        with pytest.raises(ApiError, match="no answer in time"):
            await transport.request("GET", "/slow", timeout=0.5)
        assert await transport.request("GET", "/x") == {"a": 2}
    assert script.connections == 2


async def test_a_kept_connection_that_is_silent_takes_the_other_idle_ones_with_it():
    async with answering(WHOLE, WHOLE, b"", WHOLE) as (transport, script):
        await asyncio.gather(*(transport.request("GET", "/x") for _ in range(2)))
        with pytest.raises(ApiError, match="no answer in time"):
            await transport.request("GET", "/silent", timeout=0.5)
        await transport.request("GET", "/x")
    assert script.connections == 3


@pytest.mark.parametrize(
    ("end", "connections"), [(b"0\r\n\r\n", 1), (b"", 2)], ids=["ended", "left"]
)
async def test_only_a_watch_that_has_ended_leaves_its_connection_to_the_next(end, connections):
    async with answering(CHUNKED + b'8\r\n{"b":2}\n\r\n' + end, WHOLE) as (transport, script):
        async with transport.stream("/x", {}, idle=60) as changes:
            assert await anext(changes) == {"b": 2}
            if end:
                assert [each async for each in changes] == []
        assert await transport.request("GET", "/x") == {"a": 1}
    assert script.connections == connections


async def test_on_a_kept_connection_that_was_closed_a_read_is_repeated_and_a_write_is_not():
    async with answering(WHOLE, HANG_UP, WHOLE, HANG_UP) as (transport, script):
        for _ in range(2):
            assert await transport.request("GET", "/x") == {"a": 1}
        with pytest.raises(ApiError, match="refused or lost"):
            await transport.request("POST", "/x", body={})
    assert [each.split()[0] for each in script.requests] == [b"GET", b"GET", b"GET", b"POST"]


async def test_a_write_takes_no_connection_that_is_closing():
    async with answering(WHOLE, WHOLE) as (transport, script):
        await transport.request("GET", "/x")
        [[kept]] = transport._pool._idle.values()
        kept.socket.close()  # As the event loop does on an end of file, a turn before it tells.
        assert await transport.request("POST", "/x", body={}) == {"a": 1}
    assert script.connections == 2


@pytest.mark.parametrize("loop_factory", [asyncio.new_event_loop, uvloop.new_event_loop])
@pytest.mark.parametrize("turns", range(6))
def test_a_server_that_hangs_up_before_the_handshake_is_a_lost_connection(loop_factory, turns):
    async def shake_hands():
        complaints = []
        asyncio.get_running_loop().set_exception_handler(lambda _, what: complaints.append(what))
        ours, theirs = socket.socketpair()
        plain = await dialing._over(ours)
        theirs.close()
        for _ in range(turns):
            await asyncio.sleep(0)
        with pytest.raises(ConnectionError):
            await dialing._with_tls(plain, ssl.create_default_context(), "localhost")
        await asyncio.sleep(0)
        return complaints

    with asyncio.Runner(loop_factory=loop_factory) as runner:
        assert runner.run(shake_hands()) == []


def test_a_proxys_token_needs_no_user():
    line = dialing.proxy_authorization(URL("http://:token@proxy.invalid"))
    assert line == "Proxy-Authorization: Basic OnRva2Vu\r\n"


async def test_a_refusal_keeps_its_wait_and_its_connection():
    refusal = b"HTTP/1.1 429 No\r\nretry-after: 7\r\nContent-Length: 4\r\n\r\nbusy"
    async with answering(refusal, WHOLE) as (transport, script):
        with pytest.raises(ApiError) as raised:
            await transport.request("GET", "/x")
        await transport.request("GET", "/x")
    assert (raised.value.status, raised.value.retry_after, script.connections) == (429, 7, 1)


async def test_plain_http_through_a_proxy_names_its_server_and_carries_no_token():
    async with answering(WHOLE, user={"token": "hunter2"}, as_proxy=True) as (transport, script):
        await transport.request("GET", "/x", query={"labelSelector": "a=b c\r\n"})
    [request] = script.requests
    assert request.startswith(b"GET http://api.invalid:81/x?labelSelector=a%3Db+c%0D%0A HTTP/1.1")
    assert b"Proxy-Authorization: Basic bWU6cEA=\r\n" in request
    assert b"hunter2" not in request


async def test_a_credential_with_a_line_break_is_refused_and_not_quoted():
    async with answering(user={"token": "hunter2\r\nX: y"}) as (transport, script):
        with pytest.raises(ApiError, match="Authorization has a line break") as raised:
            await transport.request("GET", "/x")
    assert "hunter2" not in str(raised.value) and script.requests == []
