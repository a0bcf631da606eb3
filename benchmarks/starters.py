"""Starting each contender on a site. Each returns the processes that count as its own."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from tests.support.site import Site, bare_environment
from wakeline.localstack.child import Child

CONTENDERS = Path(__file__).with_name("contenders")
_CRD = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/virtualmachines.cloudnative.tw"


def wakeline(site: Site) -> list[Child]:
    return [site.start("watch"), site.start("reconcile")]


def floor(site: Site) -> list[Child]:
    api = site.plane.api
    return _python(site, [CONTENDERS / "floor.py", api.url, api.keys.certificate, api.token])


def kopf(site: Site, **variables: str) -> list[Child]:
    words = ["-m", "kopf", "run", "--standalone", "-A", "--quiet", CONTENDERS / "with_kopf.py"]
    return _python(site, words, KUBECONFIG=str(site.plane.api.kubeconfig), **variables)


def make_room_for_kopf(site: Site) -> None:
    """Tuned, it keeps its notes in the status, which the schema would prune."""
    versions = site.kube.get(_CRD)["spec"]["versions"]
    status = versions[0]["schema"]["openAPIV3Schema"]["properties"]["status"]
    status["x-kubernetes-preserve-unknown-fields"] = True
    site.kube.patch(_CRD, {"spec": {"versions": versions}})


def _python(site: Site, words: list[object], **variables: str) -> list[Child]:
    environment = (
        bare_environment(site.folder) | variables | {"PYTHONPATH": str(CONTENDERS.parents[1])}
    )
    command = [sys.executable, "-P", *words]
    child = Child("contender", command, site.folder / "log", environment=environment)
    site.processes.append(child)
    child.launch()
    return [child]


ALL: dict[str, Callable[[Site], list[Child]]] = {
    "floor": floor,
    "wakeline": wakeline,
    "wakeline-postgres": wakeline,
    "kopf-tuned": partial(kopf, TUNED="1"),
    "kopf-stock": kopf,
}
