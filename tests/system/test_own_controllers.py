"""At, Widget and ConfigMap, each with two workers under the least roles.

tests/fixtures/{at,widgets,configmaps}-1.jsonl are exports of the first test of each.
"""

import base64
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from tests.support import timers
from tests.support.waiting import until
from wakeline.localstack.servers import ControllerManager

EXAMPLES = Path(__file__).parents[2] / "examples"
AT, WIDGETS = "--controller=at", f"--controller={EXAMPLES / 'widgets.py'}"
CONFIGMAPS = f"--controller={EXAMPLES / 'configmaps.py'}"
PAST = "2019-04-12T10:12:00Z"


class Crew:
    def __init__(self, site, controller, server=None, watcher_server=None):
        self._site, self._controller = site, controller
        places = [f"--{each}={site.name}" for each in ("installation", "namespace", "home")]
        site.command("install", controller)
        site.kube.kubectl(
            "apply", "-f-", input=site.command("manifests", controller, "--rbac", *places)
        )
        self.watcher = self._start("watch", "watcher", watcher_server)
        self.workers = [self._start("reconcile", "reconciler", server) for _ in range(2)]
        until(lambda: [worker.partitions for worker in self.workers] == [16, 16])
        self.watcher.ready()

    def _start(self, command, role, server):
        site = self._site
        account = site.kubeconfig(
            server, {"token": site.kube.new_token(site.name, f"{site.name}-{role}")}
        )
        return site.start(command, self._controller, account)

    def replays_clean(self):
        for worker in self.workers:
            worker.stop()
        self._site.command("log", "export", log := self._site.folder / "log.jsonl")
        assert " same" in self._site.command("replay", log, self._controller)


@pytest.fixture
def ats(site):
    enforced = {"pod-security.kubernetes.io/enforce": "restricted"}
    site.kube.patch(f"/api/v1/namespaces/{site.name}", {"metadata": {"labels": enforced}})
    return site.objects(
        "cnat.programming-kubernetes.info/v1alpha1", "At", schedule=PAST, command="echo YAY"
    )


@pytest.fixture
def pods(site):
    return site.objects("v1", "Pod")


def end_pod(site, name, code):
    container = {"name": "command", "state": {"terminated": {"exitCode": code}}}
    status = {"phase": "Failed" if code else "Succeeded", "containerStatuses": [container]}
    site.kube.patch(f"/api/v1/namespaces/{site.name}/pods/{name}/status", {"status": status})


def soon(seconds):
    return (datetime.now(UTC) + timedelta(seconds=seconds)).replace(microsecond=0)


def test_at_runs_its_command_in_a_restricted_pod_and_tells_how_it_ended(site, ats, pods):
    crew, due = Crew(site, AT), soon(3)
    ats.create(
        "timed", schedule=due.astimezone(datetime.strptime("+0530", "%z").tzinfo).isoformat()
    )
    ats.create("overdue", command="sh -c 'exit 3' \"$(HOME) a\" $$", image="alpine")
    for name in ("timed", "overdue"):
        ats.reaches(name, phase="RUNNING")
    assert datetime.fromisoformat(pods.get("timed-pod")["metadata"]["creationTimestamp"]) >= due
    spec = pods.get("overdue-pod")["spec"]
    assert spec["containers"][0]["command"] == ["sh", "-c", "exit 3", "$$(HOME) a", "$$$$"]
    assert (spec["containers"][0]["image"], spec["automountServiceAccountToken"]) == (
        "alpine",
        False,
    )
    assert pods.get("timed-pod")["spec"]["containers"][0]["image"] == "busybox"

    end_pod(site, "timed-pod", 0)
    end_pod(site, "overdue-pod", 3)
    ats.reaches("timed", phase="DONE", result="Succeeded")
    ats.reaches("overdue", phase="DONE", result="Failed", message="the command exited with code 3")
    crew.replays_clean()


def test_at_refuses_bad_input_and_leaves_a_strangers_pod_alone(site, ats, pods):
    Crew(site, AT)
    for schedule in ("2030-01-01T00:00:00", "tomorrow"):
        refusal = site.kube.call("POST", ats.path, ats.manifest("a", schedule=schedule))
        assert refusal.status_code == 422 and "spec.schedule" in refusal.text
    ats.create("unquoted", command="echo 'a")
    ats.reaches("unquoted", phase="PENDING", message="spec.command: no closing quotation")

    ats.create("model")
    stranger = pods.create("taken-pod", **until(lambda: pods.get("model-pod"))["spec"])
    ats.create("taken")
    until(lambda: "taken-pod exists" in ats.reaches("taken")["status"].get("message", ""))
    assert pods.get("taken-pod") == stranger and site.history("taken-pod") == []


def test_at_fires_once_although_the_watch_lags_and_its_worker_dies(site, ats, pods, http_proxy):
    lagging, seen = http_proxy(api=site.plane.api), http_proxy(api=site.plane.api)
    crew = Crew(site, AT, seen.url, lagging.url)
    firing = seen.hold("PATCH .*/pods/")
    ats.create("a", schedule=soon(3).isoformat())
    firing.wait()
    lagging.spoil_watches("discard")
    firing.release()
    ats.reaches("a", phase="RUNNING")
    pods.delete("a-pod")
    [holder] = until(lambda: [worker for worker in crew.workers if "apply" in worker.output])
    holder.kill()
    crew.workers.remove(holder)
    until(lambda: crew.workers[0].metric("wakeline_reconcile_seconds_count", outcome="conflict"))
    assert ats.status("a")["phase"] == "RUNNING"

    lagging.cut_watches()
    ats.reaches("a", phase="DONE", result="Lost")
    assert len(seen.matching("PATCH .*/pods/")) == 1
    phases = [event["object"]["status"]["phase"] for event in site.history("a")]
    assert phases == sorted(phases, key=["PENDING", "RUNNING", "DONE"].index)


def test_at_runs_late_after_an_outage_and_never_again(site, ats, pods, proxy):
    Crew(site, AT, proxy.url)
    due, firing = soon(4), proxy.hold("PATCH .*/pods/")  # On a slow machine, it comes first.
    ats.create("a", schedule=due.isoformat())
    until(lambda: site.rows() or firing.reached)
    for process in site.processes:
        process.kill()
    until(lambda: datetime.now(UTC) > due)
    process = site.start("run", AT)
    ats.reaches("a", phase="RUNNING")
    end_pod(site, "a-pod", 0)
    done = ats.reaches("a", phase="DONE")
    pods.delete("a-pod")
    until(lambda: site.changes()[-1] == ("delete", "a-pod"))
    ats.create("later")
    ats.reaches("later", phase="RUNNING")
    assert (pods.get("a-pod"), ats.get("a")) == (None, done)
    process.stop()  # A reconcile is logged after its status is written.
    assert process.output.count("apply") == 2


def test_widgets_keep_their_total_from_the_cache(site, proxy):
    crew, widgets = (
        Crew(site, WIDGETS, proxy.url),
        site.objects("data.my.domain/v1alpha1", "Widget"),
    )
    widgets.create("a", foo="bar")
    widgets.reaches("a", total=1)

    def needs_no_list():
        lists = len(proxy.matching(r"GET .*/widgets\?"))
        for name in "bcd":
            widgets.create(name)
        for name in "abcd":
            widgets.reaches(name, total=4)
        for name in "bcd":
            widgets.delete(name)
        widgets.reaches("a", total=1)
        return len(proxy.matching(r"GET .*/widgets\?")) == lists

    until(needs_no_list)
    crew.replays_clean()


def test_a_configmap_gets_its_label_its_namespace_and_a_secret_that_is_repaired(
    lone_site, own, http_proxy, tmp_path
):
    site, marker, proxy = lone_site, "marker-7d1e55aa-secret", http_proxy(api=lone_site.plane.api)
    own(lambda: ControllerManager(tmp_path / "manager", site.plane.api))
    crew = Crew(site, CONFIGMAPS, proxy.url)
    configmaps, secrets = site.objects("v1", "ConfigMap"), site.objects("v1", "Secret")
    data = {"namespace": "wished-for", "secretData": marker, "unknown": "kept"}
    site.kube.create(
        configmaps.path, {"metadata": {"name": "a", "labels": {"name": "x"}}, "data": data}
    )
    until(lambda: configmaps.get("a")["metadata"]["labels"] == {"name": "x", "response": "hello-x"})
    assert configmaps.get("a")["data"] == data and site.kube.get("/api/v1/namespaces/wished-for")
    right = {"dataFromCM": base64.b64encode(marker.encode()).decode()}
    until(lambda: "child" in site.command("history", "configmap/a"))
    assert secrets.get("a")["data"] == right and len(proxy.matching("PATCH .*/secrets/")) == 1

    site.kube.patch(f"{secrets.path}/a", {"stringData": {"dataFromCM": "spoilt-by-hand"}})
    until(lambda: secrets.get("a")["data"] == right)
    secrets.delete("a")
    assert until(lambda: secrets.get("a"))["data"] == right
    configmaps.delete("a")
    secrets.gone("a")
    crew.replays_clean()

    stored = repr(site.records()) + (site.folder / "log.jsonl").read_text()
    stored += "".join(process.output for process in site.processes) + repr(site.rows())
    assert "dataFromCM" in stored
    for text in (marker, "spoilt-by-hand"):
        assert text not in stored and base64.b64encode(text.encode()).decode() not in stored


def test_workers_with_different_controllers_share_a_log(site, ats):
    site.command("install", AT)
    site.start("watch", AT, "--controller=vm")
    workers = [site.start("reconcile", AT), site.start("reconcile")]
    ats.create("a")
    site.vms.create("a")
    ats.reaches("a", phase="RUNNING")
    site.vms.active("a")
    assert [worker.partitions for worker in workers] == [32, 32]


def test_a_worker_says_when_no_watcher_has_its_kind(site):
    site.command("install", AT)
    site.environment |= timers.shortened("missing-watcher")
    site.start("watch")
    site.start("reconcile", AT).says("no watcher has published ats.cnat")
