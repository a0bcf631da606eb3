"""What can go wrong. Each fault is a context manager: leaving it mends the fault."""

import signal
import time
from contextlib import contextmanager, suppress
from functools import partial

import psycopg
from nats.errors import Error as NatsError


def catalogue(fleet, resumptions):
    """Triples of a name, the member that the fault occupies, and the fault."""
    for member in fleet.members:
        role, ways = member.role, member.ways
        yield f"kill {role}", member, partial(_end, member, signal.SIGKILL)
        yield f"pause {role}", member, partial(_pause, member, resumptions)
        yield (
            f"cut off {role}",
            member,
            partial(_cut, [way for each in ways.values() for way in each]),
        )
        if member in fleet.ours:
            yield f"stop {role}", member, partial(_end, member, signal.SIGTERM)
            for other in ways.keys() - ({"postgres"} if role == "watcher" else set()):
                yield f"cut {role} from {other}", member, partial(_cut, ways[other])
        elif role == "postgres":
            yield "wipe the store", member, partial(_wipe_store, fleet)
        elif role == "nats":
            yield "wipe the log", member, partial(_wipe_log, fleet)


@contextmanager
def _end(member, number):
    member.process.send(number)
    yield
    member.process.kill()
    if member.role == "postgres":
        member.process.start()
    else:
        member.process.launch()


@contextmanager
def _pause(member, resumptions):
    member.process.send(signal.SIGSTOP)
    yield
    resumptions.append((member.process.pid, time.time()))
    member.process.send(signal.SIGCONT)


@contextmanager
def _cut(ways):
    for way in ways:
        way.cut += 1
    yield
    for way in ways:
        way.cut -= 1


@contextmanager
def _wipe_store(fleet):
    with suppress(psycopg.Error):
        fleet.postgres.execute("TRUNCATE wakeline_workers, wakeline_leases, wakeline_objects")
    yield


@contextmanager
def _wipe_log(fleet):
    with suppress(NatsError, OSError):
        fleet.site.jetstream(lambda jetstream, stream: jetstream.delete_stream(stream))
    yield
