"""Pulling images. A pull outlives the reconcile that began it, so a slow one holds no slot."""

import asyncio
import math
import time
from dataclasses import dataclass, field

import docker

from wakeline import ReconcileError
from wakeline.drivers.protocol import HostUnreachable
from wakeline_drivers.docker.engine import Engine, Refused

_WAIT = 0.5
_STALLED_AFTER = 300
_FAILURE_STANDS = 3


@dataclass
class _Pull:
    task: asyncio.Task[None] = field(init=False)
    progressed: float = field(default_factory=time.monotonic)
    error: ReconcileError | None = None
    reported: float = math.inf


class Images:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._pulls: dict[str, _Pull] = {}

    async def prepare(self, image: str) -> bool:
        if await self._is_present(image):
            return True
        now = time.monotonic()
        # A failure stands for a moment, so that every VM that waits for the image hears of it.
        self._pulls = {i: p for i, p in self._pulls.items() if now < p.reported + _FAILURE_STANDS}
        if (pull := self._pulls.get(image)) is None:
            self._pulls[image] = pull = _Pull()
            pull.task = asyncio.create_task(self._pull(image, pull))
        await asyncio.wait([pull.task], timeout=_WAIT)
        if not pull.task.done() and now - pull.progressed > _STALLED_AFTER:
            pull.task.cancel()
            pull.error = _failure(image, f"no progress for {_STALLED_AFTER} s")
        if pull.error:
            pull.reported = min(pull.reported, time.monotonic())
            raise type(pull.error)(str(pull.error), reason=pull.error.reason)
        return pull.task.done()

    async def _is_present(self, image: str) -> bool:
        try:
            await self._engine.call(lambda client: client.inspect_image(image))  # type: ignore[no-untyped-call]
        except Refused as error:
            if error.status == 404:
                return False
            raise _failure(image, str(error)) from None
        return True

    async def _pull(self, image: str, pull: _Pull) -> None:
        def follow(client: docker.APIClient) -> None:
            client.reload_config()  # Registry credentials rotate.
            # A late failure comes as a record in a successful response.
            for record in client.pull(image, stream=True, decode=True):
                pull.progressed = time.monotonic()
                if cause := (record.get("errorDetail") or {}).get("message") or record.get("error"):
                    raise Refused(cause, 500)

        try:
            await self._engine.call(follow)
        except HostUnreachable as error:
            pull.error = error
        except Exception as error:
            pull.error = _failure(image, str(error))
        else:
            self._pulls.pop(image, None)


def _failure(image: str, cause: str) -> ReconcileError:
    return ReconcileError(f"cannot pull {image}: {cause}", reason="ImagePullFailed")
