"""When a transfer's errors end it."""

import asyncio

import pytest

from wakeline import PermanentError, ReconcileError
from wakeline.controllers.vm.backups import transfers


@pytest.fixture(autouse=True)
def no_patience(monkeypatch):
    monkeypatch.setattr(transfers, "_WAITS", 0.01)
    monkeypatch.setattr(transfers, "_STUCK_AFTER", 0)


def failing_at(*places):
    """After the last of these, it runs for ever."""
    left = list(places)

    async def work(meter):
        if not left:
            await asyncio.Event().wait()
        meter.done = left.pop(0)
        raise ReconcileError("the store does not answer")

    return work


async def error_of(running, work):
    with pytest.raises(ReconcileError) as raised:
        while True:
            await running.advance("a", work)
    return type(raised.value)


async def test_each_error_is_raised_once_and_progress_forgives_it():
    running, work = transfers.Transfers(), failing_at(1, 1, 2, 2, 3, 3)
    assert [await error_of(running, work) for _ in range(6)] == [ReconcileError] * 6
    assert not (await running.advance("a", work)).is_complete
    running.cancel("")


async def test_one_that_gets_no_further_ends():
    running, work = transfers.Transfers(), failing_at(5, 2, 5)
    assert [await error_of(running, work) for _ in range(3)][1:] == [ReconcileError, PermanentError]


async def test_the_third_waits_for_its_turn():
    running = transfers.Transfers()
    assert [(await running.advance(x, failing_at())).is_queued for x in "abc"] == [0, 0, 1]
    running.cancel("a")
    while (await running.advance("c", failing_at())).is_queued:
        pass
    running.cancel("")
