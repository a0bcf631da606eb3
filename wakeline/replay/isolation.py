"""Keeping a replay or a simulation from reaching a real system.

A controller that does I/O outside its context would otherwise do it for real, in each of hundreds
of runs. Python's audit events tell of most attempts, and which line made them. Native code raises
none, so on Linux the kernel also denies this thread every connection and every program.
"""

import ctypes
import os
import platform
import socket
import ssl
import struct
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import cache, wraps
from typing import Any, TypeVar

from wakeline._internal.calls.backend import Interruption
from wakeline.errors import SetupError
from wakeline.replay import sources

T = TypeVar("T")

_CONNECTS = "uses the network"
_RUNS = "starts a program"
_WRITES = "changes a file"
_EVENTS = {
    **dict.fromkeys(["socket.connect", "socket.sendto", "socket.sendmsg"], _CONNECTS),
    **dict.fromkeys(["socket.getaddrinfo", "socket.gethostbyname"], _CONNECTS),
    **dict.fromkeys(["subprocess.Popen", "os.system", "os.exec", "os.posix_spawn"], _RUNS),
    **dict.fromkeys(["open", "os.remove", "os.rename", "os.rmdir", "os.truncate"], _WRITES),
    **dict.fromkeys(["shutil.rmtree", "sqlite3.connect"], _WRITES),
}
_WRITING = os.O_WRONLY | os.O_RDWR
_DENIED_CALLS = {"x86_64": (42, 44, 46, 307, 59, 322), "aarch64": (203, 206, 211, 269, 221, 281)}
"""connect, sendto, sendmsg, sendmmsg, execve and execveat."""


class ReachedOutside(SetupError, AssertionError):
    """It fails a test, and a command prints it without a traceback."""


class _Thread(threading.local):
    is_confined = False
    attempt: str | None = None
    scratch: tuple[str, ...] = ()
    """The temporary files and folders that it has made."""


_thread = _Thread()


def apart(work: Callable[[], T]) -> T:
    """On a confined thread. It may have its own event loop, though the caller is running one."""
    result: Future[T] = Future()

    def run() -> None:
        try:
            result.set_result(confined(work))
        except BaseException as error:
            result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return result.result()


def confined(work: Callable[[], T]) -> T:
    """The calling thread stays confined for good."""
    if not _thread.is_confined:
        _guard_python()
        _deny_in_kernel()
        _thread.is_confined = True
    if "psycopg" in sys.modules:
        _guard_psycopg()
    try:
        return work()
    finally:
        if attempt := _thread.attempt:  # Whatever the controller has made of its failure.
            raise ReachedOutside(
                f"{attempt}, which would reach a real system. Move that into a service, which "
                "a simulation fakes and a replay answers from the record"
            ) from None


def _refuse(what: str) -> None:
    _thread.attempt = _thread.attempt or f"{sources.of_attempt() or 'the controller'} {what}"
    raise Interruption


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if not _thread.is_confined:
        return
    if event in ("tempfile.mkstemp", "tempfile.mkdtemp"):
        _thread.scratch += (os.fsdecode(arguments[0]),)
    elif (what := _EVENTS.get(event)) and (what != _WRITES or _is_a_real_file(event, arguments)):
        _refuse(what)


def _is_a_real_file(event: str, arguments: tuple[Any, ...]) -> bool:
    if isinstance(arguments[0], int) or (event == "open" and not arguments[2] & _WRITING):
        return False
    path = os.fsdecode(arguments[0])
    is_harmless = path in ("", ":memory:") or path.startswith(("/dev/", *_thread.scratch))
    return not (is_harmless or "mode=memory" in path) and sources.is_the_controllers_own_doing()


def _guard(owner: type, *methods: str, unless: Callable[[Any], bool] = lambda self: False) -> None:
    def guarded(method: Any) -> Any:
        @wraps(method)
        def check(self: Any, *args: Any, **kwargs: Any) -> Any:
            if _thread.is_confined and not unless(self):
                _refuse(_CONNECTS)
            return method(self, *args, **kwargs)

        return check

    for name in methods:
        found = vars(owner).get(name) or getattr(owner, name)
        is_of_class = isinstance(found, classmethod)
        setattr(
            owner, name, classmethod(guarded(found.__func__)) if is_of_class else guarded(found)
        )


@cache
def _guard_python() -> None:
    """No event tells of a write to a connection that was open already."""
    sys.addaudithook(_audit)
    _guard(socket.socket, "send", "sendall", unless=_is_one_of_a_pair)
    _guard(ssl.SSLSocket, "send", "write")


def _is_one_of_a_pair(connection: socket.socket) -> bool:
    """An event loop wakes itself through such a pair."""
    return connection.family == socket.AF_UNIX and not connection.getpeername()


@cache
def _guard_psycopg() -> None:
    import psycopg

    for connection in (psycopg.Connection, psycopg.AsyncConnection):
        # `psycopg.connect` was bound at its import. Only its first step can still be guarded.
        names = ("connect", "_get_connection_params", "wait")
        _guard(connection, *(each for each in names if hasattr(connection, each)))


def _deny_in_kernel() -> None:
    """A seccomp filter, which holds for this thread and those that it starts."""
    if sys.platform != "linux" or not (denied := _DENIED_CALLS.get(platform.machine())):
        return
    load_number, jump_if_equal, answer = 0x20, 0x15, 0x06
    allow, not_permitted = 0x7FFF0000, 0x00050001
    steps = [(load_number, 0, 0, 0)]
    steps += [(jump_if_equal, len(denied) - n, 0, call) for n, call in enumerate(denied)]
    steps += [(answer, 0, 0, allow), (answer, 0, 0, not_permitted)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *each) for each in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    set_no_new_privileges, set_seccomp, as_filter, unused = 38, 22, 2, [ctypes.c_ulong(0)] * 3
    prctl = ctypes.CDLL(None).prctl
    prctl(set_no_new_privileges, ctypes.c_ulong(1), *unused)
    prctl(set_seccomp, ctypes.c_ulong(as_filter), program, *unused[:2])
