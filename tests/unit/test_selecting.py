"""Label selectors, field paths, and which keys a related object's event wakes."""

from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from kubernetes.client import V1LabelSelector, V1LabelSelectorRequirement

from wakeline import (
    Controller,
    Matching,
    Model,
    Resource,
    SetupError,
    generation_changed,
    labels_changed,
)
from wakeline._internal.objects import selectors
from wakeline._internal.objects.identity import Key
from wakeline._internal.secrets.declarations import Declarations
from wakeline._internal.support.health import Health
from wakeline.events.envelope import Change, Event
from wakeline.kinds import ConfigMap, Secret
from wakeline_reconciler.sources.object_cache import ObjectCache
from wakeline_reconciler.sources.related_kind import related_kinds
from wakeline_watcher.subscriptions import subscriptions

TERMS = ["a=1", "a==2", "a!=1", "a in (1, 2)", "a notin (2)", "a", "!a", "b=", "b"]
selector_texts = st.lists(st.sampled_from(TERMS), max_size=3).map(", ".join)
label_sets = st.dictionaries(st.sampled_from("ab"), st.sampled_from(["", "1", "2", "3"]))


@given(selector_texts, selector_texts, st.lists(label_sets, min_size=20))
def test_an_implication_is_never_false_and_spelling_changes_nothing(narrow, wide, objects):
    narrow, wide = selectors.parse(narrow), selectors.parse(wide)
    assert selectors.parse(selectors.spelt(narrow)) == narrow
    assert selectors.implies(narrow + wide, wide)
    if selectors.implies(narrow, wide):
        assert all(selectors.matches(wide, x) for x in objects if selectors.matches(narrow, x))


@pytest.mark.parametrize(
    ("labels", "selector"),
    [
        ({"a": "1,b=2"}, None),
        ({"a": 1}, None),
        (None, "a in (1"),
        (None, "a=b=c"),
        (None, V1LabelSelector(match_labels={"a": "1),b in (2"})),
        (
            None,
            V1LabelSelector(match_expressions=[V1LabelSelectorRequirement(key="a", operator="In")]),
        ),
    ],
)
def test_text_from_a_spec_cannot_change_what_a_selector_means(labels, selector):
    with pytest.raises(ValueError):
        selectors.as_text(labels, selector)


class Reference(Model):
    name: str
    namespace: str | None = None


class AppSpec(Model):
    secret_name: str = ""
    sources: list[Reference] = []  # noqa: RUF012


class App(Resource, group="example.com", version="v1"):
    spec: AppSpec


APPS = {
    ("n", "plain"): {"secretName": "s"},
    ("n", "other"): {"secretName": "t"},
    ("m", "far"): {"secretName": "s", "sources": [{"name": "t"}, {"name": "s", "namespace": "n"}]},
}


def state(resource, name, version, change=Change.UPDATE, partial=False, body=None, **metadata):
    kind = resource.__kind__
    key = Key("default", kind.group, kind.name, metadata.setdefault("namespace", "n"), name)
    document = {"metadata": {"name": name, "uid": "u", **metadata}, **(body or {"data": {}})}
    return Event(change, key, "u", str(version), 0, document, partial=partial)


def woken_by(controller, *states):
    """The names that each event wakes, or "all"."""
    cache, woken, before = ObjectCache("example.com/v1"), [], None
    for (namespace, name), spec in APPS.items():
        app = state(App, name, 1, body={"spec": spec}, namespace=namespace, labels={"is": name})
        cache.add(app.key, None, name).take(app.packed())
    wakeups = SimpleNamespace(
        child_changed=lambda key: woken[-1].append(key.name),
        watched_changed=lambda _, keys: woken[-1].extend(
            ["all"] if keys is None else (key.name for key in keys)
        ),
    )
    sources = SimpleNamespace(controller=controller, cache=cache, wakeups=wakeups)
    [related] = related_kinds(sources, Declarations(), Health(quiet=True))
    for event in states:
        woken.append([])
        assert not related.needs_actual(event)
        related.observe(event, before)
        before = event
    return [" ".join(sorted(names)) for names in woken]


@pytest.mark.parametrize(("path", "names"), [("spec.secretName", "plain"), ("spec.sources", "far")])
def test_named_by_finds_those_that_refer_to_a_secret_without_reading_it(path, names):
    (controller := Controller(App)).watches(Secret, named_by=path)
    assert woken_by(controller, state(Secret, "s", 1, partial=True)) == [names]
    assert woken_by(controller, state(Secret, "unrelated", 1, partial=True)) == [""]


def test_a_mapper_finds_objects_by_label_and_by_field():
    def mapper(config):
        yield Matching(labels={"is": config.data["label"]})
        yield Matching(fields={"spec.sources.name": config.metadata.name}, namespace="")

    (controller := Controller(App)).watches(ConfigMap, mapper)
    states = [state(ConfigMap, "t", 1, body={"data": {"label": x}}) for x in ("plain", "other")]
    assert woken_by(controller, *states) == ["far plain", "far other plain"]


def test_a_watch_with_a_selector_hears_of_entering_and_leaving_it():
    (controller := Controller(App)).watches(ConfigMap, selector="a in (1,2)", updates=False)
    states = [state(ConfigMap, "c", n, labels={"a": a}) for n, a in enumerate("01230")]
    assert woken_by(controller, *states) == ["", "all", "", "all", ""]


def test_a_filter_drops_updates_but_never_a_deletion_or_what_it_cannot_see():
    owner = {"apiVersion": "example.com/v1", "kind": "App", "name": "plain", "controller": True}
    controller = Controller(App, owns=[ConfigMap])
    controller.filter_updates(ConfigMap, generation_changed, lambda old, new: old.data != new.data)

    def child(version, **rest):
        return state(ConfigMap, "c", version, ownerReferences=[owner], **({"generation": 1} | rest))

    assert woken_by(
        controller,
        child(1),
        child(2, labels={"a": "b"}),
        child(3, generation=2),
        child(4, generation=2, body={"data": {"a": "b"}}),
        child(5, generation=2, body={"data": {"a": "b"}}, partial=True),
        child(6, change=Change.DELETE),
    ) == ["plain", "", "plain", "plain", "plain", "plain"]


def test_a_filter_that_raises_lets_the_update_through():
    (controller := Controller(App)).watches(ConfigMap)
    controller.filter_updates(ConfigMap, labels_changed, lambda old, new: 1 / 0)
    assert woken_by(controller, state(ConfigMap, "c", 1), state(ConfigMap, "c", 2)) == ["all"] * 2


def test_a_misspelt_path_is_refused_with_the_fields_that_there_are():
    with pytest.raises(SetupError, match="'secret_name' it has secretName, sources"):
        Controller(App).watches(Secret, named_by="spec.secret_name")


@pytest.mark.parametrize(
    ("owns", "watched", "followed"),
    [([], ["a=1"], "a=1"), ([], ["a=1", "b=1"], ""), ([Secret], ["a=1"], "")],
)
def test_the_watcher_narrows_a_kind_only_if_all_agree(owns, watched, followed):
    controller = Controller(App, owns=owns)
    for each in watched:
        controller.watches(Secret, selector=each)
    found = subscriptions([controller], Declarations(), "test", "")
    assert [each.selector for each in found if each.resource is Secret] == [followed]
