"""Webhooks that read, called by a real API server."""

import json

import pytest
import yaml

from tests.support import reading_webhooks
from tests.support.servers import ControlPlane
from tests.support.site import Objects
from tests.support.waiting import until
from wakeline.localstack.ports import free_port
from wakeline.localstack.servers import kubeconfig

VALIDATING = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"


def refusal(kube, routes, host, name="other"):
    answer = kube.call("POST", routes.path + "?dryRun=All", routes.manifest(name, host=host))
    return "" if answer.ok else answer.json()["message"]


def until_called(kube, routes):
    until(lambda: "may not list Pod" in refusal(kube, routes, "undeclared"))


def test_they_see_the_newest_objects_under_the_generated_roles(site, cleanup):
    kube, port = site.kube, free_port()
    site.environment["WAKELINE_CONTROLLER"] = reading_webhooks.__file__
    scope, name = f"--namespace={site.name}", f"{site.name}.route.test.example.com"
    site.command("install", scope, f"--webhook-url=https://127.0.0.1:{port}")
    for kind in ("validating", "mutating"):
        cleanup.callback(kube.kubectl, "delete", f"{kind}webhookconfiguration", name)
    roles = site.command("manifests", "--rbac", scope, f"--home={site.name}")
    kube.kubectl("apply", "-f-", input=roles)
    account = site.kubeconfig(user={"token": kube.new_token(site.name, f"{site.name}-reconciler")})
    kube.kubectl(account, "config", "set-context", "--current", scope)
    site.start("watch")
    worker = site.start("reconcile", account, f"--webhook-listen=127.0.0.1:{port}").ready()
    routes, configs = site.objects("test.example.com/v1", "Route"), site.objects("v1", "ConfigMap")
    until_called(kube, routes)

    kube.create(configs.path, {"metadata": {"name": "tier"}, "data": {"tier": "gold"}})
    for number in range(10):
        assert routes.create(f"r{number}", host=f"h{number}")["spec"]["tier"] == "gold"
        assert f"r{number} has the host" in refusal(kube, routes, f"h{number}")

    kube.create(configs.path, {"metadata": {"name": "keep-r0"}})
    assert "it is kept" in kube.call("DELETE", f"{routes.path}/r0").text
    assert "it is kept" in kube.call("DELETE", routes.path + "?fieldSelector=metadata.name=r0").text
    configs.delete("keep-r0")
    routes.delete("r0")

    login = {"metadata": {"name": "login"}, "stringData": {"password": "marker-password"}}
    kube.create(site.objects("v1", "Secret").path, login)
    assert "it is not [redacted" in refusal(kube, routes, "telling")
    assert "may not copy a sensitive value" in refusal(kube, routes, "copying")
    routes.says("r1", "Seen")
    assert "marker-password" not in json.dumps(site.exported()) + worker.output

    shorter = [{"op": "replace", "path": "/webhooks/0/timeoutSeconds", "value": 2}]
    kube.call("PATCH", f"{VALIDATING}/{name}", shorter, "json-patch").raise_for_status()
    until(lambda: "it took more than 1 s" in refusal(kube, routes, "slow"))


@pytest.mark.thorough
def test_a_webhook_reads_the_cluster_that_has_asked(new_site, own, tmp_path):
    planes = {x: own(lambda x=x: ControlPlane(tmp_path / x)) for x in ("east", "west")}
    site, port, merged = new_site(plane=planes["east"]), free_port(), {}
    for name, plane in planes.items():
        api = plane.api
        text = kubeconfig(api.url, api.keys.certificate, {"token": api.token})
        config = yaml.safe_load(text)
        config["contexts"][0]["context"] = {"cluster": name, "user": name}
        for part in ("clusters", "users", "contexts"):
            merged.setdefault(part, []).append(config[part][0] | {"name": name})
        plane.kube.call("POST", "/api/v1/namespaces", {"metadata": {"name": site.name}})
        tier = {"metadata": {"name": "tier"}, "data": {"tier": name}}
        plane.kube.create(site.objects("v1", "ConfigMap").path, tier)
    (file := tmp_path / "both").write_text(yaml.safe_dump(merged))
    both = [f"--kubeconfig={file}", "--context=east", "--context=west"]
    site.environment["WAKELINE_CONTROLLER"] = reading_webhooks.__file__
    site.command("install", *both, f"--webhook-url=https://127.0.0.1:{port}")
    site.start("run", *both, f"--webhook-listen=127.0.0.1:{port}").ready()
    for name, plane in planes.items():
        routes = Objects(plane.kube, "test.example.com/v1", "Route", site.name, {})
        until_called(plane.kube, routes)
        assert routes.create("a", host="a")["spec"]["tier"] == name
