"""What a soak changes in each of Wakeline's processes, before it starts."""

import asyncio
import os
import time
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

_UID_LENGTH = 36


def prepare():
    _let_the_clock_jump(Path(os.environ["SOAK_CLOCK"]))
    _let_the_host_report_what_it_forgets()
    if guard := os.environ.get("SOAK_WITHOUT"):
        GUARDS[guard]()


def _let_the_clock_jump(file):
    """The file's modification time is the clock's error. The machine's own clock stays right."""
    true_time = time.time
    time.time = lambda: true_time() + file.stat().st_mtime


def _let_the_host_report_what_it_forgets():
    """As libvirt does. The fake driver has no events, since only a test changes its servers."""
    from wakeline_drivers.fake.driver import FakeDriver

    async def changes(self):
        reported = {}
        while True:
            for marker in self.storage.path.glob("*.forgotten"):
                with suppress(FileNotFoundError):
                    if reported.get(marker) != (touched := marker.stat().st_mtime_ns):
                        reported[marker] = touched
                        yield marker.stem[-_UID_LENGTH:]
            await asyncio.sleep(1)

    FakeDriver.changes = changes


def _without_fencing():
    from wakeline_reconciler.sharding import membership

    membership._Term.is_valid = lambda self: True
    membership._Term.has_lapsed = lambda self: False
    membership._Term.until_lapsed = lambda self: asyncio.Future()


def _without_the_finalizer():
    from wakeline.controllers.vm import vms

    vms.cleaner = None


def _without_a_recorded_clock():
    from wakeline import Context

    recorded = Context.now
    Context.now = lambda self: recorded(self) + timedelta(seconds=2)


def _without_redaction():
    from wakeline._internal.secrets.redaction import Redactor

    Redactor.scrub = lambda self, value, keys=False: value


def _without_keeping_orphans():
    from wakeline.controllers.vm import copies

    copies.holds_no_data = lambda server: True


def _without_defining_again():
    from wakeline.controllers.vm import placement, recovery

    async def start_afresh(place, blueprint):
        await placement.destroy(place.host, place.server, place.ctx)
        place.server = await place.hosts.create(place.host, place.owner, blueprint)

    recovery.define_again = start_afresh


GUARDS = {
    "keeping": _without_keeping_orphans,
    "defining-again": _without_defining_again,
    "fencing": _without_fencing,
    "finalizer": _without_the_finalizer,
    "recording": _without_a_recorded_clock,
    "redaction": _without_redaction,
}
"""Each switches one off, to show that the checker notices."""
