"""`wakeline run --nats embedded`: a private NATS that lives and ends with this process."""

import asyncio
import fcntl
import logging
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

from wakeline._internal.support.health import Health
from wakeline.errors import SetupError
from wakeline.localstack import disks
from wakeline.localstack.private_files import write_private
from wakeline.localstack.servers import Nats
from wakeline.runtime.options import embedded_address_file

logger = logging.getLogger("wakeline")

_PART = "embedded NATS"
_CLIENT = "nats"
"""The part of the process's health that says whether NATS answers."""
_CHECK_EVERY = 0.5
_RESTART_AFTER = 1
_FIRST_PATIENCE = 5


class Embedded:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.server = Nats(folder)
        self._output = self.server.listen()
        self._launched_at = time.monotonic()
        self._patience = _FIRST_PATIENCE

    async def supervise(self, health: Health) -> None:
        health.vital |= {_PART, _CLIENT}
        while True:
            await asyncio.sleep(_CHECK_EVERY)
            if trouble := self._trouble(health):
                health.fail(_PART, f"{trouble}; restarting it")
                await self._restart(health)
            elif _CLIENT not in health.problems:
                health.ok(_PART)
                self._patience = _FIRST_PATIENCE

    def _trouble(self, health: Health) -> str | None:
        if (code := self.server.exit_code) is not None:
            return f"it ended with {code}, after `{''.join(self._output.last_words()[-1:])}`"
        if line := self._output.failed_write:
            return f"it could not write: {line}"
        silence = min(health.failing_for(_CLIENT), time.monotonic() - self._launched_at)
        if silence > self._patience:
            self._patience *= 2  # It may be slow to read a large log, and must get to the end.
            return f"it has not worked for {silence:.0f} s"
        return None

    async def _restart(self, health: Health) -> None:
        self.server.kill()
        await asyncio.sleep(_RESTART_AFTER)
        while problem := disks.problem(self._folder):
            health.fail(_PART, f"{problem}; it starts again as soon as that works")
            await asyncio.sleep(_CHECK_EVERY)
        self._launched_at = time.monotonic()
        self.server.launch()


@contextmanager
def running(installation: str) -> Iterator[Embedded]:
    """Meanwhile, `--nats embedded` leads this machine's other commands to it."""
    address = embedded_address_file(installation)
    with ExitStack() as cleanup:
        try:
            address.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            _lock(cleanup.enter_context((address.parent / "lock").open("w")), installation)
            embedded = Embedded(address.parent)
            embedded.server.log.write_text("")
            cleanup.callback(embedded.server.stop)
            cleanup.callback(address.unlink, missing_ok=True)
            embedded.server.start()
            write_private(address, embedded.server.url)
        except OSError as error:
            raise SetupError(
                f"cannot use {address.parent}: {error.strerror}; {_remedy(error)}"
            ) from None
        yield embedded


def _lock(file: IO[str], installation: str) -> None:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        if not _is_in_a_pod():
            raise SetupError(
                f"the installation {installation} runs here already: give another operator its own "
                "--installation, or add a worker with `wakeline reconcile --nats embedded`"
            ) from None
        logger.info("waiting for the Pod before this one to let go of the volume")
        fcntl.flock(file, fcntl.LOCK_EX)


def _remedy(error: OSError) -> str:
    if not isinstance(error, PermissionError):
        return "make room there, or set XDG_STATE_HOME"
    if _is_in_a_pod():
        return "the volume belongs to root, so pass --fs-group=65532 to `wakeline manifests`"
    return "set XDG_STATE_HOME"


def _is_in_a_pod() -> bool:
    return "KUBERNETES_SERVICE_HOST" in os.environ
