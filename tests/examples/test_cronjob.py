"""Through kubectl: both versions, both webhooks, and the upgrade from v1alpha1 to v1."""

import base64
import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import requests

from examples import cronjob
from tests.support.chores import Chore
from tests.support.kube import CRDS
from tests.support.waiting import until
from wakeline import ApiError, Controller, SetupError, testing
from wakeline.localstack.ports import free_port
from wakeline.runtime import installing
from wakeline.runtime.options import ClusterOptions
from wakeline.runtime.webhooks import authorities

FIRST = "--controller=tests.support.first_cronjob:cronjobs"
SECOND = f"--controller={cronjob.__file__}"
CRD = f"{CRDS}/cronjobs.batch.example.com"
POD = {"containers": [{"name": "main", "image": "busybox", "resources": {"limits": {"cpu": 1}}}]}


def manifest(name, schedule, pod=POD, **spec):
    version = "v1alpha1" if isinstance(schedule, str) else "v1"
    spec |= {"schedule": schedule, "jobTemplate": {"spec": {"template": {"spec": pod}}}}
    head = {"apiVersion": f"batch.example.com/{version}", "kind": "CronJob"}
    return head | {"metadata": {"name": name}, "spec": spec}


def test_an_upgrade_keeps_what_is_stored_and_both_versions_work(bare_site):
    site, kube, port = bare_site, bare_site.kube, free_port()
    site.environment["PYTHONPATH"] = str(Path(__file__).parents[2])

    def apply(document, **options):
        return kube.kubectl("apply", "-n", site.name, "-f-", input=json.dumps(document), **options)

    def get(name, version):
        resource = f"cronjobs.{version}.batch.example.com"
        return json.loads(kube.kubectl("get", "-n", site.name, resource, name, "-ojson"))

    site.command("install", FIRST)
    old = site.start("run", FIRST)
    apply(manifest("kept", "* * * * *", POD | {"restartPolicy": "Never"}, suspend=True))
    kube.kubectl("wait", "-n", site.name, "--for=condition=Ready", "cronjob.batch.example.com/kept")
    uid = get("kept", "v1alpha1")["metadata"]["uid"]
    old.stop()

    assert "Pass --webhook-url" in site.command("install", SECOND, check=False)
    site.command("install", SECOND, f"--webhook-url=https://127.0.0.1:{port}")
    listen = f"--webhook-listen={port}"
    workers = [site.start(command, SECOND, listen) for command in ("run", "reconcile")]
    for each in workers:
        each.ready()
    until(lambda: kube.call("GET", "/apis/batch.example.com/v1/cronjobs").ok)
    kept = get("kept", "v1")
    assert (kept["metadata"]["uid"], kept["spec"]["schedule"]["dayOfWeek"]) == (uid, "*")
    until(lambda: site.history("kept")[-1]["object"]["apiVersion"] == "batch.example.com/v1")

    until(lambda: "bad minute" in apply(manifest("bad", {"minute": "61"}), check=False))
    assert "bad hour" in apply(manifest("bad", "0 24 * * *"), check=False)
    apply(manifest("old", "5 4 * * 1"))
    apply(manifest("new", {"minute": "*/15", "month": "2"}))
    assert get("old", "v1")["spec"]["schedule"]["hour"] == "4"
    spec = get("new", "v1alpha1")["spec"]
    assert spec["schedule"] == "*/15 * * 2 *"
    assert spec["jobTemplate"]["spec"]["template"]["spec"]["restartPolicy"] == "OnFailure"

    # Server-side apply, by a manager that moves to v1 and drops a field, beside another manager.
    def apply_as(manager, document):
        words = ["--server-side", f"--field-manager={manager}", "-n", site.name, "-f-"]
        kube.kubectl("apply", *words, input=json.dumps(document))

    apply_as("git", manifest("shared", "1 2 3 * *", startingDeadlineSeconds=5))
    kube.patch(
        f"/apis/batch.example.com/v1alpha1/namespaces/{site.name}/cronjobs/shared",
        {"spec": {"historyLimit": 7}},
    )
    for hour in ("4", "5"):
        apply_as("git", manifest("shared", {"minute": "1", "hour": hour}))
        spec = get("shared", "v1")["spec"]
        assert (spec["schedule"]["hour"], spec["historyLimit"]) == (hour, 7)
        assert "startingDeadlineSeconds" not in spec and spec["jobTemplate"]["spec"]["template"]
    apply_as("git", manifest("shared", "6 7 * * *"))
    assert get("shared", "v1alpha1")["spec"]["schedule"] == "6 7 * * *"

    # As if its last run had been long ago, so that one is due now.
    crons, jobs = site.objects("batch.example.com/v1", "CronJob"), site.objects("batch/v1", "Job")
    kube.patch(
        f"{crons.path}/kept/status", {"status": {"lastScheduleTime": "2020-01-01T00:00:00Z"}}
    )
    crons.edit("kept", suspend=False, concurrencyPolicy="Forbid")
    [name] = until(lambda: crons.status("kept").get("active"))
    assert jobs.get(name)["metadata"]["ownerReferences"][0]["uid"] == uid

    # The authority is about to expire, and one worker has gone.
    workers[1].stop()
    secret = f"/api/v1/namespaces/default/secrets/{site.name}-webhooks"
    ageing = authorities.rotated([], datetime.now(UTC) - timedelta(days=300))
    data = dict.fromkeys(kube.get(secret)["data"]) | authorities.as_data(ageing)
    kube.patch(secret, {"data": data})

    def trusted():
        config = kube.get(CRD)["spec"]["conversion"]["webhook"]["clientConfig"]
        return base64.b64decode(config["caBundle"])

    until(lambda: trusted().count(b"BEGIN") == 2 and authorities.bundle(ageing) in trusted())
    until(lambda: "bad hour" in apply(manifest("bad", "0 24 * * *"), check=False))

    only_v1, where = (
        Controller(cronjob.CronJob),
        ClusterOptions(kubeconfig=str(kube.api.kubeconfig)),
    )
    with pytest.raises(SetupError, match="run `wakeline upgrade-storage`"):
        installing.install(where, [only_v1])
    assert "4 cronjobs.batch.example.com are stored as v1" in site.command(
        "upgrade-storage", SECOND
    )
    failed = [line for each in workers for line in each.failed_reconciles]
    assert all("webhook" in line for line in failed)  # Until the first worker was trusted.
    workers[0].stop()
    installing.install(where, [Controller(Chore, reads=[cronjob.CronJob])])
    assert len(kube.get(CRD)["spec"]["versions"]) == 2  # Only its own controller drops one.
    installing.install(where, [only_v1])
    assert [each["name"] for each in kube.get(CRD)["spec"]["versions"]] == ["v1"]
    assert get("kept", "v1")["spec"]["schedule"]["minute"] == "*"


def test_the_webhooks_work_under_wakeline_stack_and_need_their_token(stack, plane):
    stack.run(cronjob.cronjobs)
    with pytest.raises(ApiError, match="bad minute"):
        stack.apply(manifest("a", "61 * * * *"))
    stack.apply(manifest("a", "1 2 3 4 *"))
    made = stack.wait_for(cronjob.CronJob, "a", lambda cron: cron.status.observed_generation)
    assert made.spec.job_template.spec.template.spec.restart_policy == "OnFailure"
    assert stack.get(cronjob.OldCronJob, "a").spec.schedule == "1 2 3 4 *"

    url = plane.kube.get(CRD)["spec"]["conversion"]["webhook"]["clientConfig"]["url"]
    (session := requests.Session()).trust_env = False
    session.verify = str(stack._folder / "webhooks.crt")
    origin = "/".join(url.split("/")[:3])
    assert session.post(f"{origin}/wrong/convert/cronjob", json={}).status_code == 403
    assert session.post(url, data=b"\xff").status_code == 400
    plane.kube.delete(CRD)  # Other tests share the API server, and its webhook is about to go.
    until(lambda: plane.kube.get(CRD) is None)


@pytest.mark.parametrize(
    ("last", "now", "deadline", "due"),
    [
        ("09:00", "09:59:59", None, None),
        ("09:00", "10:00:00", None, "10:00"),
        ("05:00", "10:30:00", None, "10:00"),
        ("05:00", "10:30:00", 60, None),
    ],
)
def test_only_the_last_missed_run_is_due(last, now, deadline, due):
    def time(text):
        return text and datetime.fromisoformat(f"2026-01-01T{text}Z")

    document = manifest("a", {"minute": "0"}, startingDeadlineSeconds=deadline)
    document["spec"]["jobTemplate"] = {}
    cron = cronjob.CronJob.model_validate(document | {"status": {"lastScheduleTime": time(last)}})
    assert cronjob.run_that_is_due(cron, time(now)) == time(due)


def test_a_simulation_converts_a_manifest_of_the_old_version():
    ending = testing.simulate([manifest("a", "1 2 3 4 *", suspend=True)], cronjob.cronjobs)
    assert ending.get(cronjob.CronJob, "a").spec.schedule.hour == "2"
