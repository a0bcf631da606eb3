"""`wakeline up`, from the checkout and as installed elsewhere."""

import json
import os
import re
import secrets
import shlex
import shutil
import signal
import subprocess
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path

import pytest
import requests

from tests.cli.conftest import copy_of_the_source
from tests.support import manual
from tests.support.waiting import until
from wakeline.errors import SetupError

ROOT = Path(__file__).parents[2]


def children(process):
    return Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def as_told(stack, command):
    told = next(line for line in stack.log.read_text().splitlines() if line.startswith("    . "))
    return subprocess.check_output(["sh", "-c", f"{told} && {command}"], text=True)


def page_of(stack):
    address, token = re.search(r"(http://\S+)#token=(\S+)", stack.log.read_text()).groups()
    (session := requests.Session()).trust_env = False
    session.headers["Authorization"] = f"Bearer {token}"

    def get(path):
        with suppress(requests.ConnectionError):
            return session.get(address + path).text

    return lambda path: until(lambda: get(path))


def follow_the_first_tutorial(stack):
    """As far as its kill of a worker."""

    def typed(commands):
        return as_told(stack, f"set -e\n{commands}")

    _, look, breaking, fixing, killing, _ = manual.blocks(manual.text_of("tutorials/local-stack"))
    until(lambda: typed("wakeline status || true").count(" 16: ") == 2)
    assert "test-vm" in typed(look.removeprefix(". .wakeline/env\n"))
    assert "vm/default/web  failing" in typed(breaking)
    assert "cannot pull nginx:missing" in typed(fixing)
    typed(f"kubectl delete vm web\n{killing}")


def test_up_shows_the_example_stops_cleanly_and_resumes(up, tmp_path):
    stack = up()
    assert "Using the FAKE driver" in stack.log.read_text()
    assert "vm/test-vm is Active" in stack.log.read_text()
    server = as_told(stack, "kubectl get vm test-vm -o jsonpath={.status.server.id}")
    rival = subprocess.run([*stack.command], capture_output=True, text=True)
    assert rival.returncode == 1 and "a stack runs in" in rival.stderr

    until(lambda: "default/test-vm" in page_of(stack)("api/objects"))
    until(lambda: "wakeline works" in as_told(stack, "wakeline status || true"))
    for commands in manual.blocks(manual.text_of("how-to/on-call")):
        as_told(stack, f"set -e\n{commands}")

    address = "kubectl create service clusterip a --tcp=443 -o jsonpath={.spec.clusterIP}"
    assert as_told(stack, address).startswith("192.0.2.")  # Nobody routes it.
    started = children(stack)
    assert len(started) == 8
    follow_the_first_tutorial(stack)
    until(lambda: re.search(r"worker-\d was stopped from outside", stack.log.read_text()))
    stack.send(signal.SIGINT)
    until(lambda: stack.exit_code == 0)
    assert not any(map(is_running, started))
    assert not (tmp_path / "untouched").exists() and not (tmp_path / ".kube").exists()

    stack = up("--replicas=1")
    assert as_told(stack, "kubectl get vm test-vm -o jsonpath={.status.server.id}") == server
    readme = re.findall(r"^\$ ((?:kubectl|wakeline) .*)", (ROOT / "README.md").read_text(), re.M)
    until(lambda: "wakeline works" in as_told(stack, "wakeline status || true"))
    assert "Hosts.create" in as_told(stack, " && ".join(readme))
    assert list((tmp_path / "my stack/fake").iterdir()) == []
    started = children(stack)
    stack.kill()
    until(lambda: not any(map(is_running, started)))


@pytest.mark.thorough
def test_up_tells_of_a_suspended_server_and_outlasts_a_full_disk(up, tmp_path, small_disk):
    disk = small_disk(tmp_path / "my stack", 2500)
    stack = up("--replicas=1")
    os.kill(suspended := int(children(stack)[1]), signal.SIGSTOP)
    until(lambda: f"is suspended: `kill -CONT {suspended}`" in stack.log.read_text())
    os.kill(suspended, signal.SIGCONT)

    def nats_is_refused():
        """One write may slip into the room that SQLite frees now and then."""
        as_told(stack, f"kubectl annotate --overwrite vm test-vm a={secrets.token_hex(10_000)}")
        return "nats could not write" in stack.log.read_text()

    with disk.full():
        until(nats_is_refused)
    as_told(
        stack, """kubectl patch vm test-vm --type=merge -p '{"spec":{"runPolicy":"Stopped"}}'"""
    )
    as_told(stack, "kubectl wait vm test-vm --for=jsonpath={.status.phase}=Stopped --timeout=60s")


def test_a_ctrl_c_that_comes_within_a_fork_stops_the_stack(up, tmp_path):
    """Python prints and forgets what is raised in a fork's hooks."""
    script = (
        "import os, runpy, signal;"
        "os.register_at_fork(after_in_parent=lambda: signal.raise_signal(signal.SIGINT));"
        "runpy.run_module('wakeline.cli', run_name='__main__')"
    )
    with pytest.raises(SetupError, match="`wakeline up` resumes"):
        up(program=[sys.executable, "-c", script])
    assert "Traceback" not in (tmp_path / "up.log").read_text()


@pytest.mark.thorough
def test_up_takes_a_hosts_file_and_the_manuals_first_guest(up, tmp_path):
    host = {"driver": "fake", "options": {"folder": str(tmp_path / "host")}}
    image = {"url": "https://example.com/debian.qcow2", "checksum": "ab" * 32}
    hosts = {"hosts": {"local": host}, "images": {"debian-12": image}}
    (file := tmp_path / "hosts.yaml").write_text(json.dumps(hosts))
    (tmp_path / ".ssh").mkdir()
    (tmp_path / ".ssh/id_ed25519.pub").write_text("ssh-ed25519 AAAAexample me\n")
    stack = up(f"--hosts={file}")
    page = manual.text_of("tutorials/first-guest")
    commands = re.search(r"\. \.wakeline/env\n(.*?)```", page, re.S)[1]
    as_told(stack, f"set -e; cd {shlex.quote(str(ROOT))}; export HOME={tmp_path}\n{commands}")
    assert as_told(stack, "wakeline logs vm/web") == "the fake server of web has started\n"
    stack.send(signal.SIGINT)
    until(lambda: f"`wakeline up --hosts {file}` resumes" in stack.log.read_text())


def test_up_uses_docker_when_an_engine_answers(up, dockerd):
    stack = up("--replicas=1", **dockerd.environment)
    assert [each["State"] for each in dockerd.containers("wakeline")] == ["running"]
    as_told(stack, "kubectl delete vm test-vm")
    assert dockerd.containers("wakeline") == []


@pytest.mark.thorough
def test_up_runs_when_installed_from_git(up, tmp_path):
    """The tutorial's test installs a wheel."""

    def run(*command):
        subprocess.run(command, check=True, cwd=tmp_path)

    copy, venv = copy_of_the_source(tmp_path), tmp_path / "venv"
    pip = [sys.executable, "-m", "pip", "--quiet", "--quiet"]
    git = ["git", "-C", copy, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "Copy"]):
        run(*git, *words)
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    run(*pip, "--python", venv / "bin/python", "install", "--no-deps", f"git+file://{copy}")
    shutil.rmtree(copy)
    # The dependencies are borrowed. The checkout's own link among them is not followed from here.
    packages = next(venv.glob("lib/*/site-packages"))
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    stack = up("--replicas=1", program=[venv / "bin/wakeline"])
    assert "<title>Wakeline" in page_of(stack)("")
    assert "vm/test-vm is Active" in stack.log.read_text()
