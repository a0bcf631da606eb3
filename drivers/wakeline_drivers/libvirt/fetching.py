"""Fetching an image into a host's pool, through the worker.

The worker that makes the volume fetches into it. Any other leaves it alone while it grows, and
goes on from its end once it has stopped. Two that write at once would write the same bytes.
"""

import hashlib
import threading
import time
from collections.abc import Callable

from wakeline import ReconcileError
from wakeline.drivers.abilities import COMPLETE, ImageSource, Progress
from wakeline_drivers import downloads
from wakeline_drivers.libvirt import base_images
from wakeline_drivers.libvirt.connection import Connection
from wakeline_drivers.libvirt.jobs import Job
from wakeline_drivers.libvirt.storage import Pool

_TAKE_OVER_AFTER = downloads.SILENCE + 5
_RETRY_AFTER = 3
_RETRY_A_MISMATCH_AFTER = 300
"""Each try costs a whole download, and the likeliest cause is a checksum that is out of date."""


class ChecksumMismatch(ReconcileError):
    pass


class Fetches:
    def __init__(self, connection: Connection, pool_name: str) -> None:
        self._connection = connection
        self._pool_name = pool_name
        self._lock = threading.Lock()
        self._jobs: dict[str, Job] = {}
        self._totals: dict[str, int | None] = {}
        self._watched: dict[str, tuple[int, float]] = {}
        """The length of each volume that another worker fetches, and since when it has had it."""

    def advance(self, pool: Pool, source: ImageSource) -> Progress:
        name = base_images.fetched_name(source.reference)
        with self._lock:
            if base_images.is_verified(pool, name):
                self._jobs.pop(name, None)
                return COMPLETE
            job = self._jobs.get(name)
            if job and job.error and not _may_retry(job):
                raise job.error
            if not (job and job.is_running) and self._is_our_turn(pool, name):
                self._jobs[name] = Job(self._fetch(source, name))
            return Progress(pool.length(name) or 0, self._totals.get(name))

    def _is_our_turn(self, pool: Pool, name: str) -> bool:
        if (length := pool.length(name)) is None:
            pool.delete(name + base_images.VERIFIED)  # Someone has deleted the image alone.
            return pool.create_file(name)
        if name in self._jobs:
            return True
        now = time.monotonic()
        seen, since = self._watched.get(name, (None, now))
        self._watched[name] = (length, since if length == seen else now)
        return length == seen and now - since >= _TAKE_OVER_AFTER

    def _fetch(self, source: ImageSource, name: str) -> Callable[[], None]:
        def fetch() -> None:
            with self._connection.apart() as link:
                pool = Pool.named(link, self._pool_name)
                offset = pool.length(name) or 0
                with downloads.opened(source, offset) as download:
                    self._totals[name] = download.total
                    pool.write(name, offset, download.chunks)
                _verify(pool, name, source)
                # Until then libvirt takes it for the raw, empty file that it was made as.
                pool.refresh_surely()
                pool.create_file(name + base_images.VERIFIED)

        return fetch


def _may_retry(job: Job) -> bool:
    pause = _RETRY_A_MISMATCH_AFTER if isinstance(job.error, ChecksumMismatch) else _RETRY_AFTER
    return job.ended_at is not None and time.monotonic() - job.ended_at >= pause


def _verify(pool: Pool, name: str, source: ImageSource) -> None:
    """By reading it back, since several workers may each have written a part."""
    algorithm, _, wanted = source.checksum.partition(":")
    digest = hashlib.new(algorithm)
    for chunk in pool.read(name, 0, pool.length(name) or 0):
        digest.update(chunk)
    if digest.hexdigest() != wanted:
        pool.delete(name)
        raise ChecksumMismatch(
            f"cannot pull {source.name}: its checksum is {algorithm}:{digest.hexdigest()}, "
            "which is not the one in the hosts file. Correct that entry's url or checksum"
        )
