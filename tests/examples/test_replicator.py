import base64
import json
import time

from tests.support.waiting import until

PASSWORD = "marker-7d2e-password"


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def test_it_copies_prunes_and_at_rest_asks_nothing(site, operator, proxy):
    kube, path = site.kube, "/apis/secrets.example.com/v1/replicatedsecrets"
    worker = operator("replicator.py", namespaced=False, server=proxy.url)
    tenants = [f"{site.name}-{number}" for number in range(12)]

    def secrets(namespace=site.name):
        return f"/api/v1/namespaces/{namespace}/secrets"

    def copied(namespace):
        return (kube.get(f"{secrets(namespace)}/source") or {}).get("data", {}).get("password")

    def status():
        return kube.get(f"{path}/{site.name}")["status"]

    def reconciles():
        return worker.metric("wakeline_reconcile_seconds_count")

    for name in tenants:
        kube.create("/api/v1/namespaces", {"metadata": {"name": name, "labels": {site.name: "a"}}})
    kube.create(secrets(tenants[0]), {"metadata": {"name": "source"}, "data": {"password": "eA=="}})
    kube.create(secrets(), {"metadata": {"name": "source"}, "stringData": {"password": PASSWORD}})
    chosen = {"matchExpressions": [{"key": site.name, "operator": "In", "values": ["a", "b"]}]}
    spec = {"source": {"namespace": site.name, "name": "source"}, "namespaceSelector": chosen}
    head = {"apiVersion": "secrets.example.com/v1", "kind": "ReplicatedSecret"}
    kube.create(path, head | {"metadata": {"name": site.name}, "spec": spec})

    until(lambda: f"{tenants[0]}: Secret source exists" in str(status()))
    assert [copied(each) for each in tenants] == ["eA==", *[encoded(PASSWORD)] * 11]
    kube.delete(f"{secrets(tenants[0])}/source")
    until(lambda: status()["copies"] == 12)

    kube.patch(f"{secrets()}/source", {"stringData": {"password": PASSWORD + "2"}})
    until(lambda: {copied(each) for each in tenants} == {encoded(PASSWORD + "2")})
    worker.says(f"kubernetes.apply 12 secrets ({tenants[0]}/source, ")
    kube.patch(f"{secrets(tenants[1])}/source", {"stringData": {"password": "theirs"}})
    until(lambda: copied(tenants[1]) == encoded(PASSWORD + "2"))
    kube.patch(f"/api/v1/namespaces/{tenants[2]}", {"metadata": {"labels": {site.name: "c"}}})
    until(lambda: copied(tenants[2]) is None and status()["copies"] == 11)

    def requests_of_a_pass():
        done, asked = reconciles(), len(proxy.seen)
        site.command("retry", f"replicatedsecret/{site.name}")
        until(lambda: reconciles() > done)
        lines = [each.line for each in proxy.seen[asked:] if "watch=true" not in each.line]
        return [each for each in lines if "/secrets/" in each or "/api/v1/" in each]

    until(lambda: not requests_of_a_pass())
    since = time.time()
    kube.create(secrets(), {"metadata": {"name": "unrelated"}, "stringData": {"a": "b"}})
    kube.patch(f"/api/v1/namespaces/{tenants[3]}", {"metadata": {"annotations": {"a": "b"}}})
    until(lambda: site.exported("--name=unrelated"))
    assert not requests_of_a_pass()

    site.replays_clean()
    assert not [x for x in site.exported() if x["time"] > since and x.get("trigger") == "watched"]
    everything = json.dumps(site.exported()) + worker.output
    assert "marker-7d2e" not in everything and encoded(PASSWORD) not in everything
    kube.delete(f"{path}/{site.name}")
