"""Recording the fake driver's calls, and making some of them fail."""

import os
import random
import time
from pathlib import Path

import orjson

from wakeline import ReconcileError
from wakeline.drivers.protocol import HostUnreachable


class Call:
    """Stands around a call, to record it and to make it fail."""

    def __init__(self, name: str, uid: str, record: Path | None, failure_rate: float) -> None:
        luck = random.random() if failure_rate else 1
        self._noted = {"call": name, "uid": uid}
        self._record = record
        self._fails = luck < failure_rate
        self._fails_early = luck < failure_rate / 2

    def __enter__(self) -> dict[str, str]:
        if self._record:
            self._note(self._record, "begin")
        if self._fails_early:
            self.__exit__(None, None, None)
        return self._noted

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if self._record:
            self._note(self._record, "end")
        if isinstance(error, OSError):
            raise _unreachable(error) from None
        if self._fails and error is None:
            raise _failure(self._noted["call"])

    def _note(self, record: Path, edge: str) -> None:
        line = orjson.dumps(
            self._noted | {"edge": edge, "time": time.time(), "pid": os.getpid()}
        ).decode()
        try:
            with record.open("a") as file:
                file.write(line + "\n")
        except OSError as error:
            raise _unreachable(error) from None


def _unreachable(error: OSError) -> HostUnreachable:
    return HostUnreachable(f"cannot use {error.filename}: {error.strerror}")


def _failure(call: str) -> ReconcileError:
    return ReconcileError(f"{call} failed, as --fake-failure-rate asks", reason="FakeFailure")
