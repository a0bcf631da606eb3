"""Bugs that are the same in every run, each beside the correct form that is nearest to it."""

import pytest

from tests.simulation import apps
from tests.simulation.apps import App, app, controller, found
from wakeline import Controller, Metadata, Poll, ReconcileError, Requeue, testing
from wakeline.kinds import ConfigMap, Deployment, Job, Pod, Secret

pytestmark = pytest.mark.filterwarnings("ignore:an edit of")
FEW = 80


def configured(how, *, restarts=False, sidecars=0, file="app.conf"):
    async def reconcile(obj, ctx):
        await ctx.ensure(apps.config_map(**{file: obj.spec.size}))
        env = [{"name": "CHECKSUM", "value": str(obj.spec.size)}] * restarts
        container = {"name": "main", "image": "app:1", "env": env}
        pod = {"containers": [container, *[{"name": "helper", "image": "helper:1"}] * sidecars]}
        if how == "its environment":
            container["envFrom"] = [{"configMapRef": {"name": "a"}}]
        else:
            mount = {"name": "settings", "mountPath": "/settings"}
            container["volumeMounts"] = [mount | {"subPath": file * (how == "a subPath")}]
            pod["volumes"] = [{"name": "settings", "configMap": {"name": "a"}}]
        template = {"metadata": {"labels": apps.LABELS}, "spec": pod}
        spec = {"selector": {"matchLabels": apps.LABELS}, "template": template}
        await ctx.ensure(Deployment(metadata=Metadata(name="a"), spec=spec))

    return controller(reconcile, owns=[ConfigMap, Deployment])


@pytest.mark.parametrize("how", ["its environment", "a subPath", "a volume"])
def test_pods_keep_what_they_read_at_their_start(how):
    stale = configured(how)
    said = found(stale)
    assert f"Deployment a has started with an earlier ConfigMap a in {how}" in said
    assert "depends_on_history(Pod, 'spec.containers')" in said
    (declared := configured(how)).depends_on_history(Pod, "spec.containers")
    for correct in (declared, configured(how, restarts=True)):
        testing.explore([app()], correct, max_runs=FEW)


@pytest.mark.parametrize("options", [{"sidecars": 1}, {"file": "index.html"}], ids=str)
def test_a_file_that_may_be_read_again_is_only_a_warning(options):
    with pytest.warns(testing.SimulationWarning, match="no Pod is restarted"):
        testing.explore([app()], configured("a volume", **options), max_runs=FEW)


def test_a_failed_job_is_said_to_be_running():
    def runner(ends):
        async def reconcile(obj, ctx):
            job = await ctx.ensure(apps.job(name="a"))
            conditions = {each.type for each in job.status.conditions or ()}
            obj.status.text = min(conditions & ends, default="Running")

        return controller(reconcile, owns=[Job])

    assert "Job a has failed, and App default/a says what it did" in found(runner({"Complete"}))
    testing.explore([app()], runner({"Complete", "Failed"}), max_runs=FEW)


def test_an_object_without_replicas_never_gets_ready():
    def scaler(none):
        async def reconcile(obj, ctx):
            servers = await ctx.ensure(apps.deployment(obj.spec.size))
            is_current = servers.status.observed_generation == servers.metadata.generation
            is_up = is_current and (servers.status.ready_replicas or none) == obj.spec.size
            ctx.set_condition("Ready", is_up, "Up" if is_up else "Starting")

        return controller(reconcile, owns=[Deployment])

    said = found(scaler(none=None))
    assert "is not Ready, for Starting, but nothing is under way" in said and "-> 0" in said
    testing.explore([app()], scaler(none=0), max_runs=FEW)


def test_it_polls_for_what_will_never_come():
    async def reconcile(obj, ctx):
        stored = await ctx.ensure(apps.config_map(size=obj.spec.size))
        is_done = stored.data["size"] == obj.spec.size  # The one is a text, the other a number.
        ctx.set_condition("Ready", is_done, "Stored" if is_done else "Storing")
        return None if is_done else Requeue(after=5)

    assert "it waits for ever" in found(controller(reconcile, owns=[ConfigMap]))


def test_a_condition_is_set_and_then_dropped_by_the_error():
    def strict(*, saves):
        async def reconcile(obj, ctx):
            ctx.set_condition("Available", obj.spec.size < 3, "Checked")
            if obj.spec.size == 3:
                if saves:
                    await ctx.save()
                raise ReconcileError("too large")

        return controller(reconcile)

    said = found(strict(saves=False))
    assert "its status hides a failure" in said and "the condition Available=False" in said
    testing.explore([app()], strict(saves=True), max_runs=FEW)


def test_a_transition_time_moves_without_a_transition():
    async def reconcile(obj, ctx):
        obj.status.conditions = []
        ctx.set_condition("Ready", True, "Done")
        return Poll(after=300)

    assert "the time in App status.conditions.Ready.lastTransitionTime" in found(
        controller(reconcile)
    )


def test_a_name_that_is_freed_is_never_taken():
    def polite(again):
        async def reconcile(obj, ctx):
            other = await ctx.get(ConfigMap, "a", fresh=True)
            if other and not other.is_owned_by(obj):
                ctx.set_condition("Ready", False, "NameTaken")
                return again
            await ctx.ensure(apps.config_map(size=1))
            ctx.set_condition("Ready", True, "Made")
            return None

        return controller(reconcile, owns=[ConfigMap])

    assert "ConfigMap a is deleted" in found(polite(None))
    testing.explore([app()], polite(Poll(after=30)), max_runs=FEW)


def test_a_second_object_that_is_refused_takes_the_first_with_it():
    def single(*, first_wins):
        made = Controller(App)
        made.watches(App, updates=False)
        made.ignores("spec")

        @made.reconcile
        async def reconcile(obj, ctx):
            every = await ctx.list(App, namespace=obj.metadata.namespace)
            oldest = min(every, key=lambda x: x.metadata.creation_timestamp, default=obj)
            if len(every) > 1 and not (first_wins and oldest.metadata.uid == obj.metadata.uid):
                raise ReconcileError("there can be only one")

        return made

    assert "App default/a: there can be only one" in found(single(first_wins=False))
    testing.explore([app()], single(first_wins=True), max_runs=FEW)


def test_a_crash_that_a_retry_gets_past():
    async def reconcile(obj, ctx):
        servers = await ctx.ensure(apps.deployment())
        obj.status.n = servers.status.ready_replicas + 0  # It is `None` until a Pod is ready.

    said = found(controller(reconcile, owns=[Deployment]))
    assert "it crashes, until a retry succeeds" in said and "TypeError" in said


def test_a_secret_is_looked_for_in_the_operators_namespace():
    async def reconcile(obj, ctx):
        token = await ctx.get(Secret, "token", namespace="operators")
        ctx.set_condition("Ready", token is not None, "Checked")

    token = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "token"}}
    (operator := controller(reconcile)).watches(Secret)
    assert "looks for token in the namespace operators" in found(operator, [token, app()])
    there = token | {"metadata": {"name": "token", "namespace": "operators"}}
    testing.explore([there, app()], operator, max_runs=FEW)


def test_an_edit_of_what_it_reads_waits_for_a_daily_timer():
    async def reconcile(obj, ctx):
        settings = await ctx.get(ConfigMap, "settings")
        obj.status.text = settings and settings.data.get("colour")
        return Requeue(after=86400)

    settings = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}}
    samples = [settings | {"data": {"colour": "red"}}, app()]
    assert "waits for a timer of 86400 s" in found(
        controller(reconcile, reads=[ConfigMap]), samples
    )
    (watching := controller(reconcile)).watches(ConfigMap)
    testing.explore(samples, watching, max_runs=FEW)
