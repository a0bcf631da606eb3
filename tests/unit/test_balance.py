import random
from collections import Counter
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wakeline_reconciler.controller_loop import _to_give_up
from wakeline_reconciler.sharding.balance import is_outreached, plan


def team(size):
    return {f"w{number}" for number in range(size)}


def shares(holders):
    return Counter(holder for covered, holder in holders.items() for _ in covered)


def settle(workers, holders):
    """Let all act at once on the same roster, until none wants to. Returns the buckets given up."""
    able, moved = dict.fromkeys(sorted(workers), True), 0
    for covered in [each for each, holder in holders.items() if holder not in workers]:
        del holders[covered]
    for _ in range(6):
        wanted = {me: moves for me in able if (moves := plan(me, able, holders)) != ([], 0)}
        if not wanted:
            return moved
        for me, moves in wanted.items():
            leases = (SimpleNamespace(buckets=x) for x, holder in holders.items() if holder == me)
            held = [SimpleNamespace(lease=each, busy={}) for each in leases]
            for each in _to_give_up(held, moves.surplus):
                del holders[each.lease.buckets]
                moved += len(each.lease.buckets)
            holders |= dict.fromkeys(moves.claim, me)
    raise AssertionError("the shares never settle")


def assert_whole_and_even(workers, holders):
    assert sorted(bucket for covered in holders for bucket in covered) == list(range(1024))
    assert all(len(x) in (1, 2, 4, 8, 16, 32) and x.start % len(x) == 0 for x in holders)
    held = [shares(holders)[worker] for worker in workers]
    assert max(held) - min(held) <= max(1, min(held) / 8)


@given(st.lists(st.sets(st.sampled_from(sorted(team(12))), min_size=1), min_size=1, max_size=4))
def test_shares_end_whole_and_even(history):
    holders = {}
    for workers in history:
        settle(workers, holders)
        assert_whole_and_even(workers, holders)


def test_a_team_grows_to_256_and_shrinks_again_with_even_shares_and_few_leases():
    holders = {}
    for size in (1, 2, 3, 5, 24, 25, 100, 256, 24, 4, 1):
        settle(team(size), holders)
        assert_whole_and_even(team(size), holders)
    settle({"successor"}, holders)
    assert len(holders) == 32


def test_scaling_up_and_down_does_not_keep_splitting_the_leases():
    holders, chance, workers = {}, random.Random(1), ["first"]
    for step in range(150):
        if len(workers) == 1 or (len(workers) < 10 and chance.random() < 0.5):
            workers.append(f"w{step}")
        else:
            workers.pop(chance.randrange(len(workers)))
        settle(set(workers), holders)
        assert len(holders) <= 128


@pytest.mark.parametrize("size", [1, 2, 3, 4, 7, 23])
def test_a_newcomer_moves_its_share_and_splits_one_partition_of_each_worker_at_most(size):
    settle(team(size), holders := {})
    moved = settle(team(size + 1), holders)
    share = shares(holders)[f"w{size}"]
    assert moved == share if size < 4 else share <= moved < share + 32 * size


def test_a_worker_that_is_cut_off_yields_only_to_one_that_is_not():
    holders = {range(32): "a", range(32, 64): "b"}
    assert plan("a", {"a": False, "b": True}, holders).surplus == 32
    assert plan("a", {"a": False, "b": False}, holders).surplus == 0
    assert plan("a", {"b": False}, holders).surplus == 32


def test_only_a_worker_that_reaches_more_of_the_same_clusters_outreaches_another():
    assert is_outreached({"a"}, [{"a"}, {"a", "b"}])
    assert not is_outreached({"a"}, [{"a"}, {"b"}, {"b", "c"}, set()])
