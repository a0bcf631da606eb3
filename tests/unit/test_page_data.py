"""What `history` and the page make of an object, with no server and no browser."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wakeline._internal.objects.buckets import bucket_of, partition_of
from wakeline._internal.objects.identity import Key
from wakeline.controllers.vm import vms
from wakeline.events import gaps
from wakeline.events.reports import ColumnReport, Stuck
from wakeline.replay import standing, timeline
from wakeline.runtime.status import kinds
from wakeline.runtime.status.overview import Overview, WorkerLine
from wakeline.ui import causes, columns, story
from wakeline.ui.activity import Activity
from wakeline.ui.catalogue import Catalogue
from wakeline.ui.listing import Filter, Listing
from wakeline.ui.polling import Poller

WEB = Key("default", "cloudnative.tw", "VirtualMachine", "shop", "web")


def event(status=None, key=WEB, time=1.0, spec=None, **metadata):
    names = {"name": key.name, "uid": key.name, "generation": 1} | metadata
    document = {"metadata": names, "spec": spec or {}, "status": status}
    known = {"record": "event", "type": "update", "time": time, "uid": names["uid"]}
    return key._asdict() | known | {"object": document}


def condition(type, status, reason="", message=""):
    return {"type": type, "status": status, "reason": reason, "message": message}


def stuck(name, why):
    fields = WEB._replace(name=name)._asdict()
    return Stuck(controller="vm", **fields, state="failing", attempts=1, why=why)


READY = condition("Ready", "True")
REFUSED = condition("ChangeRefused", "True", "ChangeRefused", "no")


@pytest.mark.parametrize(
    ("status", "mood", "text"),
    [
        (None, "plain", "exists"),
        ({"total": 3}, "plain", '{"total": 3}'),
        ({"conditions": [READY]}, "good", "Ready"),
        ({"conditions": [condition("Available", "True")]}, "good", "Available"),
        (
            {"conditions": [condition("Ready", "False", "Gone", "x")]},
            "bad",
            "Ready is False (Gone): x",
        ),
        ({"conditions": [condition("Ready", "Unknown")]}, "warning", "Ready is Unknown"),
        ({"conditions": [READY, condition("Degraded", "False")]}, "good", "Ready"),
        ({"conditions": [READY, REFUSED]}, "warning", "Ready; ChangeRefused is True: no"),
        (
            {
                "phase": "Running",
                "conditions": [READY, condition("BackupOverdue", "True", "", "x")],
            },
            "warning",
            "Running; BackupOverdue is True: x",
        ),
        ({"phase": "Creating", "conditions": [condition("Ready", "False")]}, "busy", "Creating"),
        (
            {
                "phase": "PENDING",
                "conditions": [condition("Ready", "False", "ReconcileFailed", "x")],
            },
            "bad",
            "PENDING: x",
        ),
        ({"phase": "Succeeded", "conditions": [condition("Ready", "False")]}, "good", "Succeeded"),
        ({"conditions": [condition("Complete", "True")]}, "good", "Complete"),
        ({"conditions": [condition("Failed", "True", "", "x")]}, "bad", "Failed is True: x"),
        (
            {"phase": "Pending", "conditions": [condition("Ready", "False", "PushFailed", "x")]},
            "bad",
            "Pending: x",
        ),
        (
            {"conditions": [READY, condition("Progressing", "False", "ProgressDeadlineExceeded")]},
            "warning",
            "Ready; Progressing is False (ProgressDeadlineExceeded)",
        ),
        (
            {"conditions": [READY | {"observedGeneration": 0}]},
            "busy",
            "Ready; its latest change has not been reconciled",
        ),
        (
            {"conditions": [READY], "observedGeneration": 0},
            "busy",
            "Ready; its latest change has not been reconciled",
        ),
    ],
)
def test_a_status_has_a_mood_and_reads_as_words(status, mood, text):
    found = standing.of(event(status))
    assert (found.mood, str(found)) == (mood, text)


def test_a_refusal_names_every_edit_since_the_last_one_that_was_taken():
    def step(generation, observed, image, *conditions):
        status = {"observedGeneration": observed, "conditions": [*conditions]}
        return event(status, spec={"image": image}, generation=generation)

    events = [step(1, 1, "a"), step(2, 1, "b"), step(2, 2, "b", REFUSED), step(3, 3, "c", REFUSED)]
    assert standing.edits_behind_warnings(events) == ['spec.image: "a" -> "c"']
    assert standing.edits_behind_warnings(events[2:]) == []
    assert standing.edits_behind_warnings([*events, step(4, 4, "a")]) == []


FIELDS = ["conditions", "type", "status", "phase", "reason", "message", "percent", "migration"]
FIELDS += ["server", "usage", "cpu", "host", "observedGeneration", "uid", "source", "target"]
ANYTHING = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(0, 3)
    | st.sampled_from(["", "Ready", "True", "Failed"]),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(FIELDS), inner),
    max_leaves=12,
)


@given(ANYTHING, ANYTHING, ANYTHING)
def test_an_object_of_any_shape_is_listed_and_no_change_of_it_is_hidden(before, after, other):
    odd = {"ownerReferences": other, "annotations": other}
    events = [event({"conditions": before}), event({"conditions": after}, time=2.0)]
    events += [event(other, time=3.0, **odd)]
    catalogue = Catalogue()
    for each in events:
        catalogue.note(each)
        listing = Listing(catalogue, kinds.described([vms]), causes.Survey())
        assert json.loads(json.dumps(listing.objects(Filter(), 0)))["count"] == 1
    assert story.told(events, last=10)["moments"]
    if before and isinstance(before, str) and before != after:
        assert "conditions" in "".join(timeline.story(events[:2])[2:])


def test_a_gap_concerns_the_objects_that_it_names():
    def concerns(**objects):
        return gaps.concerns(gaps.gap(0, "lost", [objects]), WEB)

    own = partition_of(bucket_of(WEB))
    assert gaps.concerns(gaps.gap(0, "of an earlier release"), WEB)
    assert concerns(kind="VirtualMachine", partitions=[own], partitionCount=32)
    assert not concerns(kind="VirtualMachine", partitions=[own + 1], partitionCount=32)
    assert not concerns(kind="ConfigMap", partitions=[own], partitionCount=32)
    assert concerns(name="web") and not concerns(name="db")


def test_errors_that_differ_by_name_id_or_address_are_one_cause():
    listed = [
        stuck("a", "a has lost 0123456789ab at 10.0.0.1"),
        stuck("web-2", "web-2 has lost ba9876543210 at 10.0.0.22"),
        stuck("web", "cannot pull web:1"),
        stuck("db", "cannot pull web:1"),
        stuck("x", "exited with code 3"),
        stuck("y", "exited with code 137"),
    ]
    survey = causes.Survey(causes.by_key(listed), has_answers=True)
    found = Listing(Catalogue(), [], survey).causes(Filter(), 0)["causes"]
    assert [(each["cause"], each["count"]) for each in found] == [
        ("<name> has lost <id> at <address>", 2),
        ("cannot pull web:1", 2),
        ("exited with code 137", 1),
        ("exited with code 3", 1),
    ]


def test_an_old_list_of_stuck_objects_is_not_passed_off_as_current():
    held = {"keys": 0, "lag": 0, "queued": 0, "running": 0}
    overview = Overview(
        installation="a",
        time=0,
        problems=[],
        workers=[
            WorkerLine(worker="w", controller="vm", partitions=[], buckets=range(1024), **held)
        ],
        stuck=[stuck("new", "x")],
        stuck_counts={"failing": 2},
    )

    def doubts(*listed):
        return causes.survey(overview, [], causes.by_key(stuck(x, "x") for x in listed)).unknown

    assert doubts("new", "other") == []
    assert doubts() == doubts("old", "older") != []


def test_only_so_many_deleted_objects_are_kept_and_none_is_a_child():
    catalogue = Catalogue(deleted_kept=2)
    catalogue.note(event())
    for name in "abc":
        child = event(key=WEB._replace(name=name), ownerReferences=[{"uid": "web"}])
        catalogue.note(child)
        catalogue.note(child | {"type": "delete"})
    assert {key.name for key in catalogue.entries} == {"web", "b", "c"}
    assert catalogue.children(catalogue.entries[WEB]) == []


def test_a_child_follows_its_owner_by_uid():
    catalogue, child = Catalogue(), WEB._replace(name="child")
    catalogue.note(event())
    catalogue.note(event(key=child, ownerReferences=[{"uid": "web"}]))
    assert [each.key for each in catalogue.children(catalogue.entries[WEB])] == [child]
    assert [each.key for each in catalogue.owners(catalogue.entries[child])] == [WEB]
    catalogue.note(event(uid="a successor"))
    assert catalogue.children(catalogue.entries[WEB]) == []
    assert catalogue.owners(catalogue.entries[child]) == []


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ('.status.conditions[?(@.type=="Ready")].status', "True"),
        (r".metadata.labels.app\.kubernetes\.io/name", "shop"),
        (".spec.ports[*]", "80"),
        (".spec.ports", "[80,443]"),
        (".spec.absent", ""),
        (".spec[", ""),
        (".spec.ports[?(@.a=~/(/)]", ""),
    ],
)
def test_a_column_has_what_kubectl_would_show(path, text):
    labels = {"app.kubernetes.io/name": "shop"}
    document = event({"conditions": [READY]}, spec={"ports": [80, 443]}, labels=labels)["object"]
    assert columns.cell(ColumnReport(name="A", path=path), document) == {"text": text}


def test_the_plot_has_the_last_hour_by_minute_and_kind():
    activity = Activity()
    for time, kind, verdict, lag in [
        (59, "A", "failed", {}),
        (60, "A", "gave-up", {"lag": 2}),
        (119, "B", "conflict", {"lag": 5}),
        (3659, "A", "done", {}),
    ]:
        activity.note(
            {"time": time, "group": "", "kind": kind, "outcome": {"verdict": verdict}} | lag
        )

    def busy(kind):
        return [tuple(x.values()) for x in activity.hour_until(3659, kind) if x["reconciles"]]

    assert busy("") == [(60, 2, 1, 5), (3600, 1, 0, None)]
    assert busy("A") == [(60, 1, 1, 2), (3600, 1, 0, None)]


def test_a_search_says_what_a_chosen_cause_hides():
    catalogue = Catalogue()
    for name in ("web-1", "web-2"):
        catalogue.note(event(key=WEB._replace(name=name)))
    troubles = causes.by_key([stuck("web-1", "no luck")])
    [[trouble]] = troubles.values()
    listing = Listing(catalogue, [], causes.Survey(troubles, has_answers=True))
    found = listing.objects(Filter(search="web-2", cause=trouble.cause_id), 0)
    assert (found["count"], found["hidden"]) == (0, 1)


def test_a_handover_shows_as_a_problem_only_once_it_lasts():
    def overview(time, held):
        counts = {"keys": 0, "lag": 0, "queued": 0, "running": 0}
        worker = WorkerLine(
            worker="a", controller="vm", partitions=[], buckets=range(held), **counts
        )
        return Overview(installation="a", time=time, problems=[], workers=[worker])

    poller, doubts = Poller(client=None), []
    for time, held in [(0, 1024), (1, 512), (2, 1024), (3, 1023), (6, 1023)]:
        poller._take(overview(time, held))
        doubts.append(bool(poller.survey.unknown))
    assert doubts == [False, False, False, False, True]
