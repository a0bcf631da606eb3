import asyncio
import secrets

import pytest

from wakeline._internal.support import tasks
from wakeline._internal.support.health import Health
from wakeline.events.connection import NatsAddress
from wakeline.events.log import Log, LogSettings


@pytest.fixture
def name():
    return f"t{secrets.token_hex(4)}"


@pytest.fixture
async def open_log(each_nats, name):
    running = []

    async def open_log(**settings):
        settings = {"max_bytes": 2**24} | settings
        log = Log(LogSettings(NatsAddress((each_nats.url,)), name, **settings), Health())
        running.append(asyncio.create_task(log.run()))
        await tasks.race(asyncio.shield(running[-1]), log.session())
        return await log.session()

    yield open_log
    await tasks.cancel(*running)
