"""From a real kopf to Wakeline, and back."""

import json
import re
from pathlib import Path

from tests.support import webapps
from tests.support.waiting import until
from tests.support.with_kopf import kopf

SUPPORT = Path(webapps.__file__).parent
KOPFS = "kopf.zalando.org/KopfFinalizerMarker"
CHILDREN = [each["apiVersion"] + " " + kind for kind, each in webapps.children("", "", "").items()]


def children_in(site):
    kinds = (each.split() for each in CHILDREN)
    found = ((kind, x) for version, kind in kinds for x in site.objects(version, kind).all())
    return {(kind, each["metadata"]["name"]): each for kind, each in found}


def identities(children, of):
    """Nothing was made again, no Pod would restart, and no address has moved."""
    return {
        (kind, name): (
            each["metadata"]["uid"],
            {k: v for k, v in each.get("spec", {}).items() if k != "minReadySeconds"},
        )
        for (kind, name), each in children.items()
        if name == of or name.startswith(f"{of}-run-")
    }


def test_kopfs_objects_are_previewed_taken_over_and_handed_back(site, cleanup):
    (outside := site.folder / "outside").mkdir()
    site.kube.install(webapps.CRD)
    cleanup.callback(site.kube.uninstall, webapps.CRD)
    apps = site.objects(f"{webapps.GROUP}/v1", "WebApp", image="app:1", password="marker-password")
    site.environment = {
        "WAKELINE_CONTROLLER": str(SUPPORT / "webapps_with_us.py"),
        "WAKELINE_NAMESPACE": site.name,
        "OUTSIDE": str(outside),
    }

    def start_kopf():
        return kopf(
            site,
            cleanup,
            SUPPORT / "webapps_with_kopf.py",
            **site.environment | {"PYTHONPATH": str(SUPPORT)},
        )

    def previewed(code):
        before = [children_in(site), apps.all(), sorted(outside.iterdir())]
        done = site.outcome("preview")
        assert done.returncode == code, done
        assert before == [children_in(site), apps.all(), sorted(outside.iterdir())]
        assert "marker-password" not in done.stdout + done.stderr
        return done.stdout + done.stderr

    theirs = start_kopf()
    for name in ("kept", "doomed", "odd"):
        apps.create(name)
    until(lambda: all("create_fn" in each.get("status", ()) for each in apps.all()))
    theirs.stop()
    apps.delete("doomed")
    apps.edit("kept", {"finalizers": [KOPFS, "other.example.com/stays"]})
    site.kube.kubectl("-n", site.name, "annotate", "configmap/kept", "by=someone")
    before = children_in(site)

    [declaration] = re.findall(r"\.takes_over(\(.*\))", said := previewed(1))
    declared = eval(f"dict{declaration}")
    assert declared == {"finalizers": [KOPFS], "field_managers": ["OpenAPI-Generator", "applier"]}
    assert "someone else's, and stay: other.example.com/stays" in said
    assert "would lose them: status.create_fn" in said
    site.environment["TAKES_OVER"] = json.dumps(declared)

    apps.edit("odd", image="goes-round-the-context")
    assert re.search(r"webapps_with_us.py:\d+ changes a file", previewed(1))
    apps.edit("odd", image="needs-an-id")
    assert "UNKNOWN from here on: what follows depends on the answer of" in previewed(1)
    apps.edit("odd", image="app:2")
    said = previewed(1)
    assert "change Deployment odd, which RESTARTS its Pods" in said
    assert re.search("FAILS: .*Job.*immutable", said)
    apps.edit("odd", image="app:1")
    said = previewed(0)
    of_kept = said.partition(f"WebApp {site.name}/kept\n")[2].partition("WebApp ")[0]
    assert re.findall("^  (change .*|DELETE .*|create .*)", of_kept, re.MULTILINE) == [
        "change Deployment kept",
        "change ConfigMap kept",
        "DELETE ConfigMap kept-obsolete",
        "change the object itself",
    ]
    assert "spec.minReadySeconds: 7 -> (absent)" in of_kept and "take over Secret kept" in of_kept
    assert 'call unregister("doomed")' in said and "Workloads that restart: 0" in said

    site.command("install")
    ours = site.start("run").ready()
    apps.gone("doomed")
    kept = apps.reaches("kept", inherited="id-of-kept")
    assert kept["metadata"]["finalizers"] == ["other.example.com/stays", f"{webapps.GROUP}/webapp"]
    assert kept["status"]["create_fn"] == {"id": "id-of-kept"}
    after = children_in(site)
    assert identities(after, "kept") == identities(before, "kept")
    assert "minReadySeconds" not in after["Deployment", "kept"]["spec"]
    assert after["ConfigMap", "kept"]["data"] == {"image": "app:1"}
    assert after["ConfigMap", "kept"]["metadata"]["annotations"]["by"] == "someone"
    assert ("ConfigMap", "kept-obsolete") not in after
    [generated] = (name for _, name in after if name.startswith("kept-run-"))
    until(lambda: site.history(generated))
    apps.create("new")
    apps.says("new", "Served")
    apps.says("odd", "Served")
    assert {each.name for each in outside.iterdir()} == {"kept", "odd", "new"}
    assert not ours.failed_reconciles and "deleted configmaps kept-obsolete" in ours.output

    assert "A worker has taken them again" in site.outcome("hand-back").stdout
    until(lambda: all(KOPFS not in each["metadata"]["finalizers"] for each in apps.all()))
    site.replays_clean()
    assert "marker-password" not in (site.folder / "log.jsonl").read_text()
    before = children_in(site)
    apps.edit("new", image="app:unmet")
    assert "Handed back: 3 of the 3" in site.command("hand-back")
    assert "DELETE" not in site.outcome("preview").stdout
    for each in (*children_in(site).values(), *apps.all()):
        names = each["metadata"]
        marks = [*names.get("labels", ()), *names.get("finalizers", ())]
        assert "wakeline" not in str(marks) and f"{webapps.GROUP}/webapp" not in marks

    theirs.log.unlink()
    theirs = start_kopf()
    until(lambda: site.objects("v1", "ConfigMap").get("new")["data"]["image"] == "app:unmet")
    after = children_in(site)
    for name in ("kept", "new"):
        assert identities(after, name) == identities(before, name)
    apps.edit("kept", {"finalizers": [KOPFS]})
    for name in ("kept", "odd", "new"):
        apps.delete(name)
    until(lambda: not apps.all())
    assert not list(outside.iterdir())
    handled = re.findall(r"/(\w+)\] Handler '(\w+)' (\w+)", theirs.log.read_text())
    assert sorted(handled) == [
        ("kept", "delete_fn", "succeeded"),
        ("new", "delete_fn", "succeeded"),
        ("new", "update_fn", "succeeded"),
        ("odd", "delete_fn", "succeeded"),
    ]
