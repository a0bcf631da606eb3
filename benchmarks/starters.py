"""Preparing a site for each contender, and starting it there."""

import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from benchmarks.contenders import apps
from benchmarks.rig import fresh_site
from tests.support.site import WAKELINE, Objects, Site, bare_environment
from wakeline.localstack.child import Child

CONTENDERS = Path(__file__).with_name("contenders")
ALL = (
    "controller-runtime",
    "floor",
    "wakeline",
    "kopf-tuned",
    "wakeline-postgres",
    "kopf-stock",
)
"""Those that are compared run one after the other, since a shared machine's speed drifts."""

_APP_IN_WAKELINE = CONTENDERS / "app_in_wakeline.py"

_ROOT = CONTENDERS.parents[1]
_CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
_KOPF = [sys.executable, "-P", "-m", "kopf", "run", "--standalone", "-A", "--quiet"]
_GO_PROGRAM = CONTENDERS / "go" / "contender"


def runnable(names: Sequence[str]) -> list[str]:
    """Says why it leaves one out."""
    if "controller-runtime" in names and (obstacle := _build_with_go()):
        print(f"controller-runtime is skipped: {obstacle}", file=sys.stderr)
        return [name for name in names if name != "controller-runtime"]
    return list(names)


@contextmanager
def site_for(name: str) -> Iterator[Site]:
    with fresh_site(postgres=name == "wakeline-postgres") as site:
        if name.startswith("kopf"):
            _make_room_for_kopf(site, "virtualmachines.cloudnative.tw")
        yield site


def install_apps(site: Site, name: str = "wakeline", replicas: int = 1) -> Objects:
    site.command("install", f"--controller={_APP_IN_WAKELINE}")
    if name.startswith("kopf"):
        _make_room_for_kopf(site, f"{apps.PLURAL}.{apps.GROUP}")
    return site.objects(f"{apps.GROUP}/{apps.VERSION}", "App", image="app:1", replicas=replicas)


def start_on_apps(name: str, site: Site) -> Child:
    """In one process each. Wakeline's is the Pod of `wakeline manifests --deploy`, without NATS."""
    if name == "wakeline":
        site.program = WAKELINE
        return site.start("run", f"--controller={_APP_IN_WAKELINE}")
    if name == "kopf-tuned":
        return _launch(name, site, [*_KOPF, CONTENDERS / "app_in_kopf.py"])
    return _launch(name, site, [_GO_PROGRAM], JOB="apps")


def start(name: str, site: Site, under: Sequence[str] = ()) -> list[Child]:
    """Returns the processes that count as its own. `under` is a program to run them under."""
    api = site.plane.api
    if name.startswith("wakeline"):
        site.program = [*under, *WAKELINE]
        return [site.start("watch"), site.start("reconcile")]
    command: list[object] = [_GO_PROGRAM]
    if name == "floor":
        command = [sys.executable, "-P", CONTENDERS / "floor.py"]
        command += [api.url, api.keys.certificate, api.token]
    elif name.startswith("kopf"):
        command = [*_KOPF, CONTENDERS / "with_kopf.py"]
    return [_launch(name, site, [*under, *command], TUNED="1" if name == "kopf-tuned" else "")]


def _launch(name: str, site: Site, command: list[object], **variables: str) -> Child:
    environment = bare_environment(site.folder) | variables
    environment |= {"KUBECONFIG": str(site.plane.api.kubeconfig), "PYTHONPATH": str(_ROOT)}
    child = Child(name, command, site.folder / "log", environment=environment)
    site.processes.append(child)
    child.launch()
    return child


@cache
def _build_with_go() -> str | None:
    """Returns why it cannot."""
    if not shutil.which("go"):
        return "there is no `go` on PATH"
    command = ["go", "build", "-buildvcs=false", "-o", _GO_PROGRAM, "."]
    done = subprocess.run(command, cwd=_GO_PROGRAM.parent, capture_output=True, text=True)
    return f"`go build` failed: {done.stderr.strip()[-400:]}" if done.returncode else None


def _make_room_for_kopf(site: Site, crd: str) -> None:
    """Tuned, it keeps its notes in the status, which the schema would prune."""
    versions = site.kube.get(f"{_CRDS}/{crd}")["spec"]["versions"]
    status = versions[0]["schema"]["openAPIV3Schema"]["properties"]["status"]
    status["x-kubernetes-preserve-unknown-fields"] = True
    site.kube.patch(f"{_CRDS}/{crd}", {"spec": {"versions": versions}})
