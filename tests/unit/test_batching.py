"""When an answer waits for others, on a virtual clock."""

import asyncio

import pytest

from wakeline.kube.batching import Batching
from wakeline.replay.clock import VirtualLoop


def handed_over_at(*latencies):
    """In milliseconds, of requests that all begin at once."""

    async def request(batching, took):
        await asyncio.sleep(took)
        batching.in_flight -= 1
        if batch := batching.wait(took):
            await batch
        return round(1000 * asyncio.get_running_loop().time())

    async def run():
        (batching := Batching()).in_flight = len(latencies)
        return await asyncio.gather(*(request(batching, each / 1000) for each in latencies))

    with asyncio.Runner(loop_factory=VirtualLoop) as runner:
        return runner.run(run())


def test_few_requests_never_wait():
    assert handed_over_at(*range(101, 108)) == list(range(101, 108))


def test_in_a_burst_half_go_together():
    assert handed_over_at(*range(101, 109)) == [104] * 4 + [105, 106, 107, 108]


@pytest.mark.parametrize(("took", "handed_over"), [(4, 6), (100, 150), (400, 550)])
def test_requests_that_hang_cost_another_little(took, handed_over):
    assert handed_over_at(took, *[30_000] * 15)[0] == handed_over
