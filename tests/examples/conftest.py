from pathlib import Path

import pytest

from tests.support.waiting import until

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def operator(site):
    """Runs an example under the least roles, as `wakeline manifests --deploy` grants them."""

    def operator(name, *, namespaced=True, server=None, **environment):
        chosen = f"--controller={EXAMPLES / name}"
        site.environment["WAKELINE_CONTROLLER"] = str(EXAMPLES / name)
        scope = [f"--namespace={site.name}"] * namespaced
        install = site.command(
            "manifests", chosen, "--deploy", "--image=none", f"--home={site.name}", *scope
        )
        site.kube.kubectl("apply", "-f-", input=install)
        site.kube.kubectl("wait", "--for=condition=Established", "crd", "--all")
        account = site.kubeconfig(server, {"token": site.kube.new_token(site.name, site.name)})
        environment["WAKELINE_NAMESPACE"] = site.name if namespaced else None
        process = site.start("run", account, **environment).ready()
        until(lambda: process.partitions == 32)
        return process

    return operator
