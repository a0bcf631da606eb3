"""Which of the servers that the hosts have for a VM is its own. No I/O."""

from collections.abc import Collection, Mapping

from wakeline.drivers.protocol import Server


def is_live(server: Server) -> bool:
    return server.state in ("running", "paused")


def holds_the_guest(server: Server | None) -> bool:
    """Not if it only waits for a migrating guest, or is what that has left behind."""
    return bool(server and server.revision and not server.has_moved)


def holds_no_data(server: Server) -> bool:
    return server.state == "created" and not (server.snapshots or server.restored_by)


def best(found: Mapping[str, Server], home: str, leftovers_on: Collection[str]) -> str | None:
    """The host. `home` is the one in the status, which may be out of date."""

    def rank(host: str) -> tuple[object, ...]:
        server = found[host]
        return (
            holds_the_guest(server),
            is_live(server) and host not in leftovers_on,
            server.state != "created",
            host == home,
            not server.is_forgotten,
            server.started.timestamp() if server.started else 0,
        )

    candidates = [host for host, server in found.items() if server.revision or host == home]
    return max(candidates, key=rank, default=None)
