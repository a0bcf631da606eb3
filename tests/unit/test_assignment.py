from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from wakeline_watcher.assignment import next_step, targets


@given(st.integers(1, 12), st.sets(st.text(max_size=3), min_size=1, max_size=6))
def test_each_kind_has_one_watcher_and_none_is_idle_while_another_has_two(count, watchers):
    kinds = [f"kind-{number}" for number in range(count)]
    found = targets("default", kinds, watchers)
    held = [Counter(found.values())[each] for each in watchers]
    assert list(found) == kinds and max(held) == -(-count // len(watchers))
    assert min(held) or max(held) == 1


def test_clusters_with_one_kind_each_are_spread_too():
    chosen = Counter(targets(f"cluster-{n}", ["vms"], "abc")["vms"] for n in range(60))
    assert min(chosen[each] for each in "abc") >= 10


def test_a_kind_moves_only_once_its_watcher_has_stopped():
    wanted = {"pods": "a", "jobs": "b"}
    assert next_step(wanted, {"a": {"pods", "jobs"}, "b": set()}) == {"pods": "a"}
    assert next_step(wanted, {"a": {"pods"}, "b": set()}) == wanted
