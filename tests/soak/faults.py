"""What can go wrong. Each fault is a context manager: leaving it mends the fault."""

import os
import signal
from contextlib import contextmanager, suppress
from functools import partial

import psycopg
from nats.errors import Error as NatsError

JUMPS = {"an hour ahead": 3600, "an hour back": -3600}


def catalogue(fleet, marks):
    """Triples of a name, the member that the fault occupies, and the fault."""
    for member in fleet.members:
        role, every_way = member.role, [way for each in member.ways.values() for way in each]
        faults = {
            f"kill {role}": partial(_end, member, signal.SIGKILL),
            f"pause {role}": partial(_pause, member, marks),
            f"cut off {role}": partial(_cut, every_way),
        }
        faults |= _of_ours(member) if member in fleet.ours else _of_a_server(fleet, member, marks)
        yield from ((name, member, fault) for name, fault in faults.items())
    yield "make the host forget", fleet.host, partial(_forget_servers, fleet)


def _of_ours(member):
    role, ways = member.role, member.ways
    faults = {f"stop {role}": partial(_end, member, signal.SIGTERM)}
    for other in ways.keys() - ({"postgres"} if role == "watcher" else set()):
        faults[f"cut {role} from {other}"] = partial(_cut, ways[other])
        faults[f"disconnect {role} from {other}"] = partial(_disconnect, ways[other])
    if role == "worker":
        faults["disconnect worker from both"] = partial(
            _disconnect, ways["nats"] + ways["postgres"]
        )
        for name, seconds in JUMPS.items():
            faults[f"set a clock {name}"] = partial(_jump, member.clock, seconds)
    return faults


def _of_a_server(fleet, member, marks):
    if member.role == "etcd":
        return {
            "back up etcd": partial(_back_up_etcd, fleet, member),
            "restore etcd": partial(_restore_etcd, fleet, marks),
        }
    if member.role == "postgres":
        return {
            "wipe the store": partial(_wipe_store, fleet),
            "restart postgres": partial(_restart_postgres, fleet),
            "restore postgres": partial(_restore_postgres, fleet),
            "fill the disk of postgres": partial(_fill_disk, member),
        }
    if member.role == "nats":
        return {
            "wipe the log": partial(_wipe_log, fleet),
            "split nats": partial(_cut, member.routes),
            "fill the disk of nats": partial(_fill_disk, member),
        }
    return {}


@contextmanager
def _end(member, number):
    member.process.send(number)
    yield
    _start_again(member)


def _start_again(member):
    member.process.kill()
    if member.role == "postgres":
        member.process.start()
    else:
        member.process.launch()


@contextmanager
def _pause(member, marks):
    member.process.send(signal.SIGSTOP)
    yield
    marks.resumptions.append((member.process.pid, marks.now()))
    member.process.send(signal.SIGCONT)


@contextmanager
def _cut(ways):
    """No bytes move, and neither end is told."""
    for way in ways:
        way.cut += 1
    yield
    for way in ways:
        way.cut -= 1


@contextmanager
def _disconnect(ways):
    """Both ends see the connection close, as they would if the process had died."""
    for way in ways:
        way.hang_up()
    yield
    for way in ways:
        way.refuses -= 1


@contextmanager
def _jump(clock, seconds):
    os.utime(clock, (0, seconds))
    yield
    os.utime(clock, (0, 0))


@contextmanager
def _fill_disk(member):
    """Neither server is sure to recover by itself, so it is restarted, as an operator would."""
    with member.disk.full():
        yield
    _start_again(member)


@contextmanager
def _restart_postgres(fleet):
    """Its fast shutdown. What it leaves is the backup for later restores."""
    fleet.postgres.shut_down()
    fleet.back_up_postgres()
    yield
    fleet.postgres.start()


@contextmanager
def _restore_postgres(fleet):
    fleet.postgres.kill()
    yield
    fleet.restore_postgres()
    fleet.postgres.start()


@contextmanager
def _back_up_etcd(fleet, member):
    member.process.kill()
    fleet.back_up_etcd()
    yield
    member.process.launch()


@contextmanager
def _restore_etcd(fleet, marks):
    yield
    fleet.restore_etcd()
    marks.restores.append(marks.now())


@contextmanager
def _forget_servers(fleet):
    """As a reinstalled host does, which still has their disks."""
    for file in sorted((fleet.site.folder / "fake").glob("*.json"))[::3]:
        file.with_suffix(".forgotten").touch()
    yield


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
