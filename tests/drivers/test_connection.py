"""libvirt's client can crash its process if calls share a link when the daemon stops answering."""

import asyncio
import threading


async def test_calls_that_overlap_each_have_a_link_and_later_calls_reuse_those(hypervisors):
    from wakeline_drivers.libvirt.connection import Connection

    connection, together = Connection(hypervisors["a"].uri), threading.Barrier(8, timeout=30)

    def work(link):
        together.wait()
        assert link.getLibVersion()
        return link

    first = await asyncio.gather(*(connection.call(work) for _ in range(8)))
    later = await asyncio.gather(*(connection.call(work) for _ in range(24)))
    assert len(set(first)) == 8 and set(later) == set(first)
