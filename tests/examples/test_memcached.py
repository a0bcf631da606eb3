from examples.memcached import memcacheds
from tests.support.waiting import until
from wakeline import testing
from wakeline.kinds import Service


def test_it_scales_reports_mends_and_prunes(site, operator):
    worker = operator("memcached.py")
    caches = site.objects("cache.example.com/v1alpha1", "Memcached")
    deployments, services = site.objects("apps/v1", "Deployment"), site.objects("v1", "Service")
    caches.create("a", resources={"limits": {"cpu": 0.5, "memory": "1024Mi"}})
    caches.reaches("a", selector="memcached=a")
    [container] = deployments.get("a")["spec"]["template"]["spec"]["containers"]
    assert container["resources"] == {"limits": {"cpu": "500m", "memory": "1Gi"}}

    site.kube.kubectl("scale", "-n", site.name, "memcached/a", "--replicas=3")
    until(lambda: deployments.get("a")["spec"]["replicas"] == 3)
    running = {"replicas": 3, "readyReplicas": 3, "updatedReplicas": 3, "observedGeneration": 2}
    site.kube.patch(f"{deployments.path}/a/status", {"status": running})
    assert caches.reaches("a", readyReplicas=3)["status"]["conditions"][0]["status"] == "True"
    assert site.kube.get(f"{caches.path}/a/scale")["status"]["replicas"] == 3
    refusal = site.kube.call("PATCH", f"{caches.path}/a", {"spec": {"megabytes": 1}})
    assert "a smaller cache would evict" in refusal.text

    services.edit("a", selector={"oops": "x"})
    until(lambda: services.get("a")["spec"]["selector"] == {"memcached": "a"})
    caches.edit("a", expose=False)
    services.gone("a")
    worker.says("kubernetes.delete services a")
    assert worker.output.count("kubernetes.apply deployments a") == 2  # Not for a respelt quantity.
    assert not worker.failed_reconciles
    site.replays_clean()


def test_it_ends_the_same_under_faults():
    cache = {"apiVersion": "cache.example.com/v1alpha1", "kind": "Memcached"}
    steps = [cache | {"metadata": {"name": "a"}, "spec": {"expose": x}} for x in (True, False)]
    assert testing.simulate(steps[:1], memcacheds).get(Service, "a")
    assert not testing.simulate(steps, memcacheds).get(Service, "a")
    testing.explore(steps, memcacheds, max_runs=20)
