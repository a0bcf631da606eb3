"""Flags, output and errors, as a user meets them."""

import json
import logging
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.site import WAKELINE, bare_environment
from wakeline import SetupError, testing
from wakeline.localstack import certificates
from wakeline.localstack.servers import kubeconfig
from wakeline.runtime import loading
from wakeline.runtime import log_lines as logs
from wakeline.scaffold import project as scaffold


@pytest.fixture
def wakeline(tmp_path):
    authority = certificates.ensure(tmp_path, "ca").certificate
    (tmp_path / "config").write_text(kubeconfig("https://127.0.0.1:1", authority, {}))
    (tmp_path / "broken.py").write_text("\n1 / 0\n")
    (tmp_path / "empty.py").touch()
    environment = bare_environment(tmp_path) | {"WAKELINE_NATS": "nats://127.0.0.1:1"}

    def run(*words, **variables):
        options = {"capture_output": True, "text": True, "cwd": tmp_path}
        return subprocess.run([*WAKELINE, *words], env=environment | variables, **options)

    return run


def test_the_crd_keeps_controller101s_interface(wakeline):
    crd, *others = yaml.safe_load_all(wakeline("manifests").stdout)
    assert json.loads(wakeline("manifests", "-o", "json").stdout)["items"] == [crd, *others]
    [version] = crd["spec"]["versions"]
    assert crd["metadata"]["name"] == "virtualmachines.cloudnative.tw"
    assert (crd["spec"]["scope"], crd["spec"]["names"]["shortNames"]) == (
        "Namespaced",
        ["vm", "vms"],
    )
    assert (version["name"], version["subresources"]) == ("v1alpha1", {"status": {}})


def test_the_version_needs_no_heavy_import():
    code = "import sys, wakeline.cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-P", "-c", code], text=True).split()
    assert not {"pydantic", "aiohttp", "kubernetes", "sqlalchemy", "nats", "docker"} & set(loaded)
    assert subprocess.check_output([*WAKELINE, "--version"], text=True).startswith("wakeline 0.")


@pytest.mark.parametrize(
    ("words", "code", "says"),
    [
        ("run", 1, "pass --kubeconfig"),
        ("run --kubeconfig config --context other", 1, "it has: wakeline"),
        ("run --kubeconfig config --store mysql://u:hunter2@h/d", 1, "--store takes"),
        ("run --kubeconfig config --store postgresql://u:a@hunter2@h/d", 1, "percent-encoded"),
        ("run --kubeconfig config --nats nats://u:hunter2@h:port", 1, "--nats takes"),
        ("run --controller nothing", 1, "module:attribute"),
        ("run --controller broken.py", 1, "broken.py:2"),
        ("run --controller empty.py", 1, "holds no Controller"),
        ("run --controller absent.py", 1, "no such file"),
        ("install --kubeconfig config", 1, "cannot reach https://127.0.0.1:1"),
        ("run --concurrency 0", 2, "--concurrency"),
        ("run --installation a.b", 2, "lower-case"),
        ("watch --retention soon", 2, "like 30"),
        ("retry", 2, "or pass --all"),
        ("retry test-vm", 2, "like vm/test-vm"),
        ("retry vm/test-vm", 1, "cannot connect to 127.0.0.1:1"),
        ("ui --file empty.py", 1, "the file is empty"),
        ("ui --ui-token hunter2", 2, "16 to 256"),
        ("up --dir .", 1, "choose an empty --dir"),
    ],
)
def test_bad_input_gets_one_clear_error(wakeline, words, code, says):
    done = wakeline(*words.split())
    assert (done.returncode, done.stdout) == (code, "")
    assert says in done.stderr
    assert "Traceback" not in done.stderr and "hunter2" not in done.stderr


def test_options_read_the_environment(wakeline):
    assert json.loads(wakeline("manifests", WAKELINE_OUTPUT="json").stdout)["kind"] == "List"


def test_a_tenants_text_cannot_forge_a_log_line_or_drive_a_terminal():
    record = logging.makeLogRecord({"msg": "a\nb\x1b[2J\u202e", "levelname": "INFO"})
    assert logs.TextFormat().format(record).endswith(r"a\nb\x1b[2J\u202e")


def test_bash_completes_commands_and_options(wakeline, tmp_path):
    (tmp_path / "script").write_text(wakeline("completion", "bash").stdout)
    program = Path(sys.executable).with_name("wakeline")

    def offered(*words):
        script = (
            f'source ./script; COMP_WORDS=(wakeline "$@"); COMP_CWORD=$#; '
            f"_wakeline_completion {shlex.quote(str(program))}; echo ${{COMPREPLY[*]}}"
        )
        command = ["bash", "-c", script, "-", *words]
        return subprocess.check_output(command, cwd=tmp_path, text=True).split()

    assert offered("re") == ["reconcile", "replay", "retry"]
    assert offered("doctor", "--role", "wa") == ["watcher"]


@pytest.mark.parametrize(
    ("name", "module", "kind"),
    [("web-site-operator", "web_site_operator", "WebSite"), ("queue", "queue_operator", "Queue")],
)
def test_a_new_project_is_named_safely_and_overwrites_nothing(tmp_path, name, module, kind):
    project = scaffold.Project.of(name, None, "example.com")
    scaffold.write(project, tmp_path)
    [controller] = loading.load([str(tmp_path / f"{module}.py")])
    assert testing.simulate(tmp_path / "sample.yaml", controller).all(controller.resource)
    assert controller.kind.name == kind
    with pytest.raises(SetupError, match="is not empty"):
        scaffold.write(project, tmp_path)
