"""Preparing a site for each contender, and starting it there."""

import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from benchmarks.rig import fresh_site
from tests.support.site import WAKELINE, Site, bare_environment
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

_CRD = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/virtualmachines.cloudnative.tw"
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
            _make_room_for_kopf(site)
        yield site


def start(name: str, site: Site, under: Sequence[str] = ()) -> list[Child]:
    """Returns the processes that count as its own. `under` is a program to run them under."""
    api = site.plane.api
    if name.startswith("wakeline"):
        site.program = [*under, *WAKELINE]
        return [site.start("watch"), site.start("reconcile")]
    environment = bare_environment(site.folder) | {
        "KUBECONFIG": str(api.kubeconfig),
        "PYTHONPATH": str(CONTENDERS.parents[1]),
        "TUNED": "1" if name == "kopf-tuned" else "",
    }
    command: list[object] = [sys.executable, "-P"]
    if name == "floor":
        command += [CONTENDERS / "floor.py", api.url, api.keys.certificate, api.token]
    elif name.startswith("kopf"):
        command += ["-m", "kopf", "run", "--standalone", "-A", "--quiet"]
        command.append(CONTENDERS / "with_kopf.py")
    else:
        command = [_GO_PROGRAM]
    child = Child(name, [*under, *command], site.folder / "log", environment=environment)
    site.processes.append(child)
    child.launch()
    return [child]


@cache
def _build_with_go() -> str | None:
    """Returns why it cannot."""
    if not shutil.which("go"):
        return "there is no `go` on PATH"
    command = ["go", "build", "-buildvcs=false", "-o", _GO_PROGRAM, "."]
    done = subprocess.run(command, cwd=_GO_PROGRAM.parent, capture_output=True, text=True)
    return f"`go build` failed: {done.stderr.strip()[-400:]}" if done.returncode else None


def _make_room_for_kopf(site: Site) -> None:
    """Tuned, it keeps its notes in the status, which the schema would prune."""
    versions = site.kube.get(_CRD)["spec"]["versions"]
    status = versions[0]["schema"]["openAPIV3Schema"]["properties"]["status"]
    status["x-kubernetes-preserve-unknown-fields"] = True
    site.kube.patch(_CRD, {"spec": {"versions": versions}})
