"""What `wakeline up` does about a process that has ended."""

import pytest

from tests.support.waiting import until
from wakeline.errors import SetupError
from wakeline.localstack.child import Child
from wakeline.localstack.supervisor import Supervisor


def failing_once(folder, said, words):
    """It says the words and a stack trace, as etcd does. Its second start goes well."""
    script = 'if mkdir "$0"; then echo "$1"; seq 9; exit 1; fi; exec sleep 600'
    child = Child("etcd", ["sh", "-c", script, folder / "once", words], folder / "log")
    supervisor = Supervisor(folder, said.append)
    supervisor.start(child)
    until(lambda: child.exit_code == 1)
    return supervisor


def test_a_server_that_a_full_disk_ended_comes_back_though_nobody_saw_the_disk_full(tmp_path):
    said = []
    supervisor = failing_once(tmp_path, said, "cannot commit: no space left on device")
    try:
        until(lambda: supervisor.attend() or "etcd has its disk back; starting it again" in said)
    finally:
        supervisor.stop()
    assert "etcd could not write" in said[0]


def test_a_server_that_ends_for_another_reason_stops_the_stack(tmp_path):
    supervisor = failing_once(tmp_path, [], "the member is corrupt")
    with pytest.raises(SetupError, match="etcd ended with code 1"):
        supervisor.attend()
