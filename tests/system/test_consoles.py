"""`wakeline console` and `wakeline logs`, in a real terminal."""

import os
import pty
import select
import subprocess
import termios

import pytest

from tests.support.lab import Lab
from tests.support.site import WAKELINE
from tests.support.waiting import until

LEAVE = "\x1d"


class Terminal:
    def __init__(self, site, *words):
        self._ours, self.theirs = pty.openpty()
        self.modes, self._shown = termios.tcgetattr(self.theirs), b""
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), self.theirs)
        self.process = subprocess.Popen(
            [*WAKELINE, *words], env=site.command_environment, **streams
        )

    @property
    def shown(self):
        while select.select([self._ours], [], [], 0)[0]:
            self._shown += os.read(self._ours, 2**16)
        return self._shown.decode(errors="replace")

    def shows(self, text):
        until(lambda: text in self.shown, within=120)

    def type(self, keys):
        os.write(self._ours, keys.encode())

    def ends(self):
        until(lambda: self.shown and self.process.poll() is not None)
        assert termios.tcgetattr(self.theirs) == self.modes
        return self.process.returncode

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self._ours)
        os.close(self.theirs)


@pytest.fixture
def terminal(site, cleanup):
    def terminal(*words):
        cleanup.callback((opened := Terminal(site, *words)).close)
        return opened

    return terminal


@pytest.mark.thorough
def test_a_guest_is_typed_at_and_followed(site, hypervisors, terminal):
    Lab(site, {"a": hypervisors["a"].small_entry(stop_grace=5)})
    site.start("run")
    secret = {"metadata": {"name": "login"}, "stringData": {"userData": "shell"}}
    site.kube.create(site.objects("v1", "Secret").path, secret)
    size = {"cpu": 1, "memory": "128Mi"}
    site.vms.create("web", image="base.img", resource=size, cloudInit={"secretName": "login"})
    site.vms.active("web")
    follower = terminal("logs", "-f", "vm/web")
    follower.shows("\nready")

    console = terminal("console", "vm/web")
    console.shows("Ctrl-] detaches")
    console.type("printf '\\033]52;c;eA==\\007\\033[1m'; echo $((6 * 7))th\r")
    console.shows("\x1b[1m42th")
    follower.shows("\n42th")
    assert "\x1b]" not in console.shown and "\x1b" not in follower.shown
    assert "someone else is attached" in site.command("console", "vm/web", check=False)
    console.type(LEAVE)
    assert console.ends() == 0

    (console := terminal("console", "vm/web")).shows("Ctrl-] detaches")
    site.vms.edit("web", runPolicy="Stopped")
    assert (console.ends(), follower.ends()) == (0, 0)
    assert "has stopped" in console.shown and "goodbye" in follower.shown
    assert "is not running" in site.command("console", "vm/web", check=False)
    assert "pass --hosts" in site.outcome("logs", "vm/web", "--hosts", other_hosts(site)).stderr


def other_hosts(site):
    (file := site.folder / "other.yaml").write_text("hosts: {elsewhere: {driver: fake}}")
    return file


def test_a_container_is_attached_to_and_followed(docker_site, terminal):
    site = docker_site
    site.start("run")
    script = "trap 'exit 0' TERM; echo first; while :; do echo again; sleep 1 & wait; done"
    site.vms.create("web", command=["sh", "-c", script])
    site.vms.active("web")
    target = f"vm/{site.name}/web"
    follower, console = terminal("logs", "--follow", target), terminal("console", target)
    follower.shows("first\r\nagain")
    console.shows("again\r\n")
    console.type(LEAVE)
    assert console.ends() == 0 and "first" not in console.shown
    site.vms.edit("web", runPolicy="Stopped")
    assert follower.ends() == 0
    assert site.command("logs", target).startswith("first\nagain\n")


def test_each_mistake_gets_its_remedy(site):
    site.environment = {
        "WAKELINE_VM_DRIVER": "fake",
        "WAKELINE_FAKE_DIR": str(site.folder / "fake"),
    }
    site.vms.create("web")
    target = f"vm/{site.name}/web"
    assert "has no server yet" in site.command("logs", target, check=False)
    site.start("run")
    site.vms.active("web")
    assert "has started" in site.command("logs", target)
    mistakes = {
        "write it like vm/test-vm": ["web"],
        "this command is for VMs": ["pod/web"],
        "the namespace default has no VM web": ["vm/web"],
        "give --installation": [target, "--installation=other"],
        "the Docker engine does not answer": [target, "--vm-driver=docker"],
    }
    for remedy, words in mistakes.items():
        assert remedy in site.command("logs", *words, check=False)
