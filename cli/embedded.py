"""`wakeline run --nats embedded`: a private NATS that lives and ends with this process."""

import asyncio
import fcntl
import logging
from collections.abc import Iterator
from contextlib import contextmanager

from wakeline.errors import SetupError
from wakeline.localstack.private_files import write_private
from wakeline.localstack.servers import Nats
from wakeline.runtime.options import embedded_address_file

logger = logging.getLogger("wakeline")

_CHECK_EVERY = 0.5
_RESTART_AFTER = 1


@contextmanager
def running(installation: str) -> Iterator[Nats]:
    """Meanwhile, `--nats embedded` leads this machine's other commands to it."""
    address = embedded_address_file(installation)
    try:
        address.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = (address.parent / "lock").open("w")
    except OSError as error:
        raise SetupError(
            f"cannot use {address.parent}: {error.strerror}; set XDG_STATE_HOME"
        ) from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise SetupError(
                f"the installation {installation} runs here already: give another operator its own "
                "--installation, or add a worker with `wakeline reconcile --nats embedded`"
            ) from None
        server = Nats(address.parent)
        server.log.write_text("")
        try:
            server.start()
            write_private(address, server.url)
            yield server
        finally:
            address.unlink(missing_ok=True)
            server.stop()


async def supervise(server: Nats) -> None:
    while True:
        await asyncio.sleep(_CHECK_EVERY)
        if (code := server.exit_code) is not None:
            logger.warning(
                "the embedded NATS ended with %d, and is restarted: %s", code, server.log
            )
            await asyncio.sleep(_RESTART_AFTER)
            server.launch()
