import itertools
import socket

from wakeline.localstack import ports


def test_a_port_that_is_not_bound_yet_is_given_out_once(monkeypatch):
    taken, draws = ports.free_port(), ports._chance.randrange
    first = itertools.chain([taken], iter(lambda: draws(12000, 32000), None))
    monkeypatch.setattr(ports._chance, "randrange", lambda *bounds: next(first))
    assert ports.free_port() != taken


def test_a_preferred_port_is_kept_unless_it_is_in_use():
    port = ports.free_port()
    assert ports.free_port(port) == port
    with socket.create_server(("127.0.0.1", port)):
        assert ports.free_port(port) != port
