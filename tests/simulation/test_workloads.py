"""Deployments, StatefulSets, Jobs, Pods and claims progress, or fail when a scenario says so."""

from itertools import pairwise

import pytest
import yaml
from kubernetes import client

from tests.simulation import apps
from tests.simulation.apps import App, app, controller
from wakeline import Resource, testing
from wakeline.controllers.at import At, ats
from wakeline.errors import SetupError
from wakeline.kinds import Deployment, Job, PersistentVolumeClaim, Pod, ReplicaSet, StatefulSet


async def deploy(obj, ctx):
    made = await ctx.ensure(apps.deployment(obj.spec.size, obj.spec.image))
    obj.status.n = made.status.ready_replicas or 0


async def run_stateful(obj, ctx):
    made = await ctx.ensure(apps.stateful_set(obj.spec.size, obj.spec.image))
    obj.status.n = made.status.ready_replicas or 0


deployer = controller(deploy, owns=[Deployment], reads=[Pod])
stateful = controller(run_stateful, owns=[StatefulSet], reads=[Pod, PersistentVolumeClaim])


def events(ending, kind, change):
    found = (each for each in ending.records if each["record"] == "event")
    return [each for each in found if (each["kind"], each["type"]) == (kind, change)]


def images(ending):
    return [each.spec.containers[0].image for each in ending.all(Pod)]


def test_a_deployment_becomes_ready_and_rolls_to_a_new_image():
    ending = testing.simulate([app(size=2), app(size=3, image="app:2")], deployer)
    assert (ending.get(App, "a").status.n, images(ending)) == (3, ["app:2"] * 3)
    assert ending.get(Deployment, "a").status.conditions[1].reason == "NewReplicaSetAvailable"


def test_an_image_that_cannot_be_pulled_leaves_the_old_pods_running():
    ending = testing.simulate([app(), app(image="app:missing")], deployer)
    assert sorted(images(ending)) == ["app:1", "app:missing"]
    status = ending.get(Deployment, "a").status
    assert (status.replicas, status.ready_replicas, status.updated_replicas) == (2, 1, 1)


def test_a_pod_takes_its_grace_period():
    ending = testing.simulate([app(), app(size=0)], deployer)
    marked = [x for x in events(ending, "Pod", "update") if "deletionT" in str(x["object"])]
    [gone] = events(ending, "Pod", "delete")
    assert 29 <= gone["time"] - marked[0]["time"] <= 31


def test_a_pod_waits_for_the_secret_that_it_names():
    async def reconcile(obj, ctx):
        source = client.V1EnvFromSource(secret_ref=client.V1SecretEnvSource(name="keys"))
        made = await ctx.ensure(apps.deployment(env_from=[source]))
        obj.status.n = made.status.ready_replicas or 0

    needy = controller(reconcile, owns=[Deployment])
    keys = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "keys"}}
    assert testing.simulate([app()], needy).get(App, "a").status.n == 0
    assert testing.simulate([app(), keys], needy).get(App, "a").status.n == 1
    with pytest.warns(testing.SimulationWarning, match="there is no Secret keys"):
        testing.explore([app()], needy, max_runs=1)


def test_a_stateful_set_starts_in_order_updates_in_reverse_and_keeps_its_claims():
    steps = [app(size=3), app(size=3, image="app:2"), testing.settled(), app(image="app:2")]
    ending = testing.simulate(steps, stateful)
    made = [each["name"] for each in events(ending, "Pod", "add")]
    assert made == ["a-0", "a-1", "a-2", "a-2", "a-1", "a-0"]
    assert images(ending) == ["app:2"]
    claims = ending.all(PersistentVolumeClaim)
    assert [(x.metadata.name, x.status.phase) for x in claims] == [
        (f"data-a-{n}", "Bound") for n in range(3)
    ]


def test_a_claim_is_held_while_a_pod_uses_it():
    claim = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data-a-0"}}
    steps = [app(), claim, testing.deleted(claim)]
    [held] = testing.simulate(steps, stateful).all(PersistentVolumeClaim)
    assert held.metadata.deletion_timestamp
    assert testing.simulate([*steps, app(size=0)], stateful).all(PersistentVolumeClaim) == []


@pytest.mark.parametrize(
    ("operator", "kind", "name"),
    [
        (deployer, Deployment, "a"),
        (stateful, StatefulSet, "a"),
        (stateful, Pod, "a-0"),
        (stateful, PersistentVolumeClaim, "data-a-0"),
    ],
)
def test_a_scenario_makes_a_workload_fail_and_recover(operator, kind, name):
    steps = [testing.failing(kind, name), app()]
    assert testing.simulate(steps, operator).get(App, "a").status.n == 0
    ending = testing.simulate([*steps, testing.recovered(kind, name)], operator, strict=True)
    assert ending.get(App, "a").status.n == 1


def test_a_file_can_make_a_running_workload_fail(tmp_path):
    named = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "a"}}
    documents = [app(), {"type": "SETTLED"}, {"type": "FAILING", "object": named}]
    (file := tmp_path / "scenario.yaml").write_text(yaml.safe_dump_all(documents))
    status = testing.simulate(file, deployer).get(Deployment, "a").status
    assert (status.ready_replicas, status.conditions[0].status) == (None, "False")
    with pytest.raises(SetupError, match="App a cannot fail"):
        testing.simulate([app(), testing.failing(App, "a")], deployer)


@pytest.mark.parametrize("fails", [False, True])
def test_a_job_and_a_bare_pod_run_to_their_end(fails):
    async def reconcile(obj, ctx):
        made = await ctx.ensure(apps.job(name="a"))
        obj.status.names = [each.type for each in made.status.conditions or ()]

    steps = [testing.failing(Job, "a")] * fails + [app()]
    ending = testing.simulate(steps, controller(reconcile, owns=[Job]))
    assert ending.get(App, "a").status.names[-1] == ("Failed" if fails else "Complete")

    at = {"apiVersion": At.__kind__.api_version, "kind": "At", "metadata": {"name": "a"}}
    at["spec"] = {"schedule": "2026-01-01T09:00:00Z", "command": "true"}
    ending = testing.simulate([testing.failing(Pod, "a-pod")] * fails + [at], ats)
    assert ending.get(At, "a").status.result == ("Failed" if fails else "Succeeded")


@pytest.mark.parametrize("labels", [{}, {"wakeline/installation": "wakeline"}])
def test_a_manifest_can_give_a_childs_status_which_then_stays(labels):
    child = {"apiVersion": "apps/v1", "kind": "Deployment", "status": {"readyReplicas": 7}}
    child["metadata"] = {"name": "a", "labels": labels}
    assert testing.simulate([app(), child], deployer).get(App, "a").status.n == 7


def test_an_untyped_child_has_a_status_from_the_start():
    untyped = Resource.untyped("apps/v1", "Deployment")

    async def reconcile(obj, ctx):
        made = await ctx.ensure(untyped.model_validate(apps.deployment().to_document()))
        obj.status.names = obj.status.names or [str(made.status)]

    ending = testing.simulate([app()], controller(reconcile, owns=[untyped]))
    assert ending.get(App, "a").status.names == ["{}"]


def test_a_rollout_that_is_stuck_passes_its_deadline():
    ending = testing.simulate([testing.failing(Deployment, "a"), app()], deployer)
    progress = ending.get(Deployment, "a").status.conditions[1]
    assert progress.reason == "ProgressDeadlineExceeded"
    assert f"{progress.last_transition_time:%H:%M}" == "00:10"


def test_a_job_retries_with_backoff_and_goes_when_its_time_to_live_is_over():
    async def reconcile(obj, ctx):
        if not obj.status.n:
            job = apps.job(name="a")
            job.spec.backoff_limit, job.spec.ttl_seconds_after_finished = 2, 86400
            status = (await ctx.ensure(job)).status
            obj.status.n = status.failed if status.conditions else 0

    retrying = controller(reconcile, owns=[Job], reads=[Pod])
    ending = testing.simulate([testing.failing(Job, "a"), app()], retrying)
    starts = [each["time"] for each in events(ending, "Pod", "add")]
    assert [(after - before) // 10 for before, after in pairwise(starts)] == [1, 2]
    assert (ending.get(App, "a").status.n, ending.all(Job)) == (3, [])


def test_someone_deletes_the_pod_that_blocks_a_stateful_sets_rollback():
    steps = [app(), app(image="app:missing"), testing.settled(), app()]
    assert images(testing.simulate(steps, stateful)) == ["app:1"]


@pytest.mark.parametrize("workload", [apps.deployment(), apps.stateful_set(), apps.job(name="a")])
def test_all_that_a_workload_makes_can_be_labelled(workload):
    made = [Pod, PersistentVolumeClaim, ReplicaSet]

    async def reconcile(obj, ctx):
        await ctx.ensure(workload)
        for each in [each for kind in made for each in await ctx.list(kind)]:
            await ctx.patch(each, {"metadata": {"labels": {"role": "primary"}}})

    operator = controller(reconcile, owns=[type(workload)], writes=made)
    operator.watches(Pod)
    [pod] = testing.simulate([app()], operator).all(Pod)
    assert pod.metadata.labels["role"] == "primary"
