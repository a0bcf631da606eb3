"""The tutorial's own code and commands, with Wakeline installed from a wheel."""

import os
import re
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path

import yaml

from tests.cli.conftest import CACHE, copy_of_the_source
from tests.support import manual
from tests.support.site import bare_environment
from tests.support.waiting import until
from wakeline.localstack.child import Child

TUTORIAL = manual.text_of("tutorials/first-operator")


def test_it_leads_from_a_wheel_to_a_tested_operator_and_its_manifest(
    tmp_path, cleanup, plane, nats_server
):
    """The two servers' fixtures have fetched the programs, or have said why they cannot."""
    make, start, first_try, second_try, export, finish = manual.blocks(TUTORIAL)
    files = dict(re.findall(r"Save this as `(.+?)`.*?```\w+\n(.*?)```", TUTORIAL, re.DOTALL))
    (folder := tmp_path / "empty").mkdir()
    project, source = folder / "greeter", copy_of_the_source(tmp_path)
    build = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", source]
    subprocess.run(build, cwd=folder, check=True)
    # The dependencies are borrowed. The checkout's own link among them is not followed that way.
    borrowed = {"PYTHONPATH": sysconfig.get_path("purelib")}
    borrowed |= {"PIP_NO_DEPS": "1", "PIP_IGNORE_INSTALLED": "1"}
    environment = os.environ | bare_environment(tmp_path) | borrowed | {"XDG_CACHE_HOME": CACHE}
    environment["PATH"] = f"{Path(sys.executable).parent}:{environment['PATH']}"
    environment["PYTEST_ADDOPTS"] = f"--basetemp={tmp_path / 'inner'}"
    in_first_terminal = f"cd {project} && . ../.venv/bin/activate\n"

    def typed(commands):
        done = subprocess.run(
            ["sh", "-ec", commands], cwd=folder, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout + done.stderr

    def says(text):
        until(lambda: text in stack.log.read_text() or stack.exit_code is not None, within=180)
        assert stack.exit_code is None, stack.log.read_text()

    assert "3 passed" in typed(make)
    where = typed(in_first_terminal + "python -c 'import wakeline; print(wakeline.__file__)'")
    assert where.startswith(str(folder / ".venv"))
    command = ["sh", "-ec", f"{in_first_terminal}exec {start}"]
    stack = Child("up", command, tmp_path / "up.log", environment=environment)
    cleanup.callback(stack.stop)
    stack.launch()
    says("Ready.")
    assert "created, uid" in typed(f"cd {project}\n{first_try}")

    (project / "greeter.py").write_text("def broken(:\n")
    says("Not reloaded")
    (project / "greeter.py").write_text(files["greeter.py"])
    says("Reloaded")
    in_second_terminal = f"cd {project} && . .wakeline/env\n"
    tried = typed(f"{in_second_terminal}{second_try}echo $started")
    [started] = re.findall(r"^\d{4}-.*Z$", tried, re.MULTILINE)
    assert "please do not shout" in tried
    history = f"{in_second_terminal}wakeline history greeter/sample"
    until(lambda: typed(history).count("kubernetes.apply deployments sample") == 2)
    typed(f"{in_second_terminal}started={started}\n{export}")

    (project / "test_scaling.py").write_text(files["test_scaling.py"])
    stack.send(signal.SIGINT)
    until(lambda: stack.exit_code == 0)
    assert "5 passed" in typed(in_first_terminal + finish)
    install = [*yaml.safe_load_all((project / "install.yaml").read_text())]
    assert install[0]["metadata"]["name"] == "greeter-system"
    assert {"Deployment", "ValidatingWebhookConfiguration"} <= {each["kind"] for each in install}
