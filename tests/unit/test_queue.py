from hypothesis import given
from hypothesis import strategies as st

from wakeline_reconciler.scheduler.fair_queue import FairQueue


def drain(queue):
    return [queue.pop() for _ in range(len(queue))]


@given(st.lists(st.tuples(st.integers(0, 20), st.sampled_from([True, False, None]))))
def test_what_is_added_and_not_discarded_comes_out_once(steps):
    queue, expected = FairQueue(), set()
    for item, urgent in steps:
        if urgent is None:
            queue.discard(item)
            expected.discard(item)
        else:
            queue.add(item, item % 3, urgent=urgent)
            expected.add(item)
    assert sorted(drain(queue)) == sorted(expected)


def test_a_flood_in_one_lane_delays_another_by_one_turn():
    queue = FairQueue()
    for number in range(5000):
        queue.add(number, "flood", urgent=True)
    queue.add("single", "quiet", urgent=True)
    assert drain(queue).index("single") == 1


def test_urgent_work_goes_first_but_routine_work_is_not_starved():
    queue = FairQueue()
    for item in ("routine", "promoted"):
        queue.add(item, "", urgent=False)
    for item in ("promoted", *range(100)):
        queue.add(item, "", urgent=True)
    order = drain(queue)
    assert (order.index("promoted"), order.index("routine")) == (0, 7)
