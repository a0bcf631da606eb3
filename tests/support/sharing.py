"""One server for all of pytest's processes. The first to need it starts it, and stops it last."""

import copy
import fcntl
import pickle
from contextlib import ExitStack, contextmanager


@contextmanager
def shared(folder, name, started):
    """`started` makes a context manager that gives the server. The others get its address alone."""
    note = folder / f"{name}.pickle"
    with ExitStack() as cleanup:
        door = cleanup.enter_context((folder / f"{name}.door").open("w"))
        users = cleanup.enter_context((folder / f"{name}.users").open("w"))
        fcntl.flock(door, fcntl.LOCK_EX)
        if is_ours := not note.exists():
            server = cleanup.enter_context(started())
            note.write_bytes(pickle.dumps(_without_its_process(server)))
        fcntl.flock(users, fcntl.LOCK_SH)
        server = pickle.loads(note.read_bytes())
        fcntl.flock(door, fcntl.LOCK_UN)
        try:
            yield server
        finally:
            fcntl.flock(users, fcntl.LOCK_UN)
            if is_ours:
                fcntl.flock(door, fcntl.LOCK_EX)
                note.unlink()
                fcntl.flock(door, fcntl.LOCK_UN)
                fcntl.flock(users, fcntl.LOCK_EX)


def _without_its_process(server):
    address = copy.copy(server)
    address._process = address._is_ready = address._output = None
    return address
