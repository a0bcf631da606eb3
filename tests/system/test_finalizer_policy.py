"""The finalizer is added at creation, where the API server can do that."""

import pytest

from tests.support.servers import POLICY_FLAGS, ControlPlane
from tests.support.site import FINALIZER
from tests.support.waiting import until


def finalizers_of_new(site, vms, **metadata):
    """No creation may fail, even just after the CRD and the policy were installed."""
    trial = site.kube.call("POST", f"{vms.path}?dryRun=All", vms.manifest("trial", metadata))
    assert trial.ok, trial.text
    return trial.json()["metadata"].get("finalizers", [])


def test_only_what_is_watched_gets_the_finalizer_and_the_claim(new_site, own, tmp_path, http_proxy):
    site = new_site(plane=own(lambda: ControlPlane(tmp_path / "plane", POLICY_FLAGS)))
    scope = [f"--namespace={site.name}", "--selector=tier in (a, b),!skip,zone!=x"]
    assert "installed the policy" in site.command("install", "--finalizer-policy", *scope)
    watched = {"tier": "a"}
    until(lambda: finalizers_of_new(site, site.vms, labels=watched) == [FINALIZER])
    for given in (["example.com/theirs"], ["example.com/theirs", FINALIZER]):
        found = finalizers_of_new(site, site.vms, labels=watched, finalizers=given)
        assert found == ["example.com/theirs", FINALIZER]
    claim = "vm.wakeline/installation"
    for given in ({}, {"a": "b"}, {claim: "another"}):
        manifest = site.vms.manifest("trial", {"labels": watched, "annotations": given})
        trial = site.kube.call("POST", f"{site.vms.path}?dryRun=All", manifest).json()
        assert trial["metadata"]["annotations"] == {claim: site.name} | given
    for labels in ({}, watched | {"skip": ""}, watched | {"zone": "x"}):
        assert finalizers_of_new(site, site.vms, labels=labels) == []
    assert finalizers_of_new(site, site.vms_in("elsewhere"), labels=watched) == []

    printed = site.command("manifests", "--finalizer-policy", "--policy-version=v1beta1", *scope)
    assert site.kube.kubectl("diff", "--server-side", "-f", "-", input=printed) == ""

    proxy = http_proxy(api=site.plane.api)
    site.start("run", site.kubeconfig(proxy.url), scope[1])
    site.vms.create("web", {"labels": watched})
    site.vms.active("web")
    # The first has the VM's UID, which no policy can know.
    writes = [each.line for each in proxy.seen if each.line.startswith("PATCH")]
    assert [each.rpartition("/")[2] for each in writes] == ["web", "status"]
    site.vms.delete("web")
    site.vms.gone("web")
    assert site.servers() == []


@pytest.mark.parametrize(
    ("words", "remedy"),
    [
        (["install"], "--feature-gates=MutatingAdmissionPolicy=true"),
        (["manifests", "--controller=at"], "at has no finalizer"),
        (["manifests", "--selector=size>3"], "'size>3' is not a label selector"),
    ],
)
def test_a_policy_that_cannot_be_had_says_why(site, words, remedy):
    done = site.outcome(*words, "--finalizer-policy")
    assert done.returncode == 1 and remedy in done.stderr
