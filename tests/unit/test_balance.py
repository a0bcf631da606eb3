from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from wakeline_reconciler.sharding.balance import is_outreached, plan

teams = st.sets(st.sampled_from("abcdefg"), min_size=1)


def settle(workers, holders, partitions):
    """Let all act at once on the same roster, until none wants to. Returns the number of moves."""
    able, moved = dict.fromkeys(workers, True), 0
    for partition in [p for p, holder in holders.items() if holder not in workers]:
        del holders[partition]
    for _ in range(3):
        for me, moves in [(me, plan(me, able, dict(holders), partitions)) for me in workers]:
            for partition in [p for p, holder in holders.items() if holder == me][: moves.surplus]:
                del holders[partition]
                moved += 1
            assert not holders.keys() & moves.claim
            holders |= dict.fromkeys(moves.claim, me)
    assert all(plan(me, able, holders, partitions) == ([], 0) for me in workers)
    return moved


@given(st.lists(teams, min_size=1, max_size=6), st.integers(1, 40))
def test_shares_end_whole_and_even(history, partitions):
    holders = {}
    for workers in history:
        settle(workers, holders, partitions)
        held = [Counter(holders.values())[worker] for worker in workers]
        assert sum(held) == partitions and max(held) - min(held) <= 1


@given(teams, st.integers(1, 40), st.sampled_from("0z"))
def test_a_newcomer_moves_only_its_own_share_and_a_leaver_no_others(workers, partitions, newcomer):
    settle(workers, holders := {}, partitions)
    assert settle(workers | {newcomer}, holders, partitions) == partitions // (len(workers) + 1)
    assert settle(workers, holders, partitions) == 0


def test_a_worker_that_is_cut_off_yields_only_to_one_that_is_not():
    holders = {0: "a", 1: "b"}
    assert plan("a", {"a": False, "b": True}, holders, 2).surplus == 1
    assert plan("a", {"a": False, "b": False}, holders, 2).surplus == 0
    assert plan("a", {"b": False}, holders, 2).surplus == 1


def test_only_a_worker_that_reaches_more_of_the_same_clusters_outreaches_another():
    assert is_outreached({"a"}, [{"a"}, {"a", "b"}])
    assert not is_outreached({"a"}, [{"a"}, {"b"}, {"b", "c"}, set()])
