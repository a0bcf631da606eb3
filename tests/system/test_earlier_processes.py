"""Standing by for a process of an earlier format. `tests/cli/test_upgrading.py` runs real ones."""

import asyncio
import sqlite3
from pathlib import Path

import msgpack
import nats
import pytest

from tests.support.waiting import until

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.mark.parametrize("question", ["status", "status-2"])
async def test_a_process_is_ready_and_idle_while_an_earlier_one_answers(site, question):
    async def answer(message):
        await message.respond(msgpack.packb({"format": 1, "process": "elder"}))

    def stands_by():
        site.vms.create("vm")
        process = site.start("run").ready()
        process.says("until these earlier processes have gone: elder")
        assert site.has_problem("elder", "of an earlier release")
        assert site.history() == site.rows("workers") == []

    elder = await nats.connect(site.nats_url)
    await elder.subscribe(f"{site.name}_control.{question}", cb=answer)
    await elder.flush()
    await asyncio.to_thread(stands_by)
    await elder.close()
    await asyncio.to_thread(site.vms.active, "vm")


def test_a_worker_is_ready_and_idle_while_an_earlier_one_has_its_row(site):
    def execute(script):
        with sqlite3.connect(site.folder / "store.db") as store:
            store.executescript(script)

    execute((FIXTURES / "store-2.sql").read_text() + "UPDATE wakeline_workers SET expires = 1e12")
    site.vms.create("vm")
    process = site.start("run").ready()
    process.says("until these earlier workers have left")
    until(site.history)
    assert site.rows("schema") == [{"version_num": "2"}] and site.servers() == []

    execute("DELETE FROM wakeline_workers")
    site.vms.active("vm")
