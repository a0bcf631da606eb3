"""The NATS client under uvloop, which the commands run on."""

import asyncio
from unittest.mock import AsyncMock

import uvloop

from wakeline.events import connection


def test_a_lost_socket_with_unsent_messages_still_closes_whole(nats_server):
    async def lose_and_close():
        lost = asyncio.Event()
        client = await connection.connect(connection.NatsAddress((nats_server.url,)), lost)
        subscription = await client.listen("nothing", lambda *message: None)
        client._process_op_err = AsyncMock()  # So that the close is the first to learn of the loss.
        writer = client._transport._io_writer
        writer.transport.abort()
        await writer.wait_closed()
        client._pending, client._pending_data_size = [b"PING\r\n"], 6
        await connection.close(client)
        assert lost.is_set()
        await asyncio.wait([subscription._wait_for_msgs_task], timeout=30)
        assert subscription._wait_for_msgs_task.done()

    uvloop.run(lose_and_close())
