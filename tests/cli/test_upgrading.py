"""Each earlier release, run from this clone's history, and then today's in its place."""

import json

import pytest

from tests.cli.test_up import as_told
from tests.conftest import available
from tests.support import releases
from tests.support.waiting import until

SERVER = "kubectl get vm test-vm -o jsonpath={.status.server.id}"


@pytest.fixture(params=releases.RELEASES)
def earlier(request):
    with available():
        return releases.program(request.param)


@pytest.mark.thorough
def test_its_stack_folder_log_store_export_and_server_open_whole(up, earlier, tmp_path):
    def records(stack):
        lines = as_told(stack, "wakeline log export -").splitlines()
        return [json.loads(each) for each in lines[1:-1]]

    stack = up(program=earlier)
    server = as_told(stack, SERVER)
    until(lambda: any(each["record"] == "reconcile" for each in records(stack)))
    before = records(stack)
    as_told(stack, f"wakeline log export {tmp_path}/earlier.log")
    assert not any("recordVersion" in each for each in before)
    stack.stop()

    stack = up()
    as_told(stack, """kubectl patch vm test-vm --type merge -p '{"spec":{"resource":{"cpu":3}}}'""")
    until(lambda: any("Hosts.resize" in str(each) for each in records(stack)))
    assert as_told(stack, SERVER) == server
    after = records(stack)
    assert [each for each in before if each not in after] == []
    assert "diverged" not in as_told(stack, f"wakeline replay {tmp_path}/earlier.log")
    assert "Traceback" not in stack.log.read_text()


@pytest.mark.thorough
def test_a_rolling_update_ends_and_the_two_never_work_together(shared_site, earlier):
    site = shared_site
    site.program = earlier
    old = [site.start(role).ready() for role in ("watch", "reconcile")]
    site.vms.create("first")
    server = site.vms.active("first")["status"]["server"]["id"]

    site.program = None
    new = [site.start(role).ready() for role in ("watch", "reconcile")]
    for each in new:
        each.says("no work is done here until these earlier processes have gone")
    site.vms.create("second")
    site.vms.active("second")
    assert {each["pid"] for each in site.calls("create")} == {old[1].pid}
    assert site.has_problem("of an earlier release")

    old[0].stop()
    old[1].kill()  # Its row in the store outlasts it.
    site.vms.create("third")
    site.vms.active("third")
    assert site.vms.active("first")["status"]["server"]["id"] == server
    assert len(site.servers()) == 3
    until(lambda: not site.status()["problems"])
