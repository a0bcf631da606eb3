import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wakeline import ApiError, Poll, ReconcileError, Requeue
from wakeline._internal.objects.identity import Key
from wakeline_reconciler.scheduler.outcomes import Outcome, Verdict
from wakeline_reconciler.scheduler.retries import Wakeup, after_outcome, on_takeover
from wakeline_store.types import Row

KEY = Key("default", "", "Thing", "ns", "a")
FAILING = Row(KEY, "uid", attempts=3, due=110, error="no", version="7")


def after(row, outcome, seed=0):
    return after_outcome(
        row, outcome, version="8", conflicts=1, now=100, chance=random.Random(seed)
    )


@given(st.integers(0, 10**6), st.integers())
def test_retries_double_with_jitter_up_to_a_minute(attempts, seed):
    failure = Outcome(Verdict.FAILED, error=ReconcileError("no"))
    row, wakeup = after(Row(KEY, "uid", attempts), failure, seed)
    ceiling = min(60, 0.5 * 2 ** min(attempts, 10))
    assert 0.75 * ceiling <= wakeup.after <= ceiling
    assert (row.attempts, row.due, row.version) == (attempts + 1, 100 + wakeup.after, "8")


def test_retry_after_is_honoured():
    busy = Outcome(Verdict.FAILED, error=ApiError("busy", status=429, retry_after=90))
    assert after(FAILING, busy)[1].after == 90


def test_a_conflict_is_no_failure():
    assert after(FAILING, Outcome(Verdict.CONFLICT))[0] == FAILING


@pytest.mark.parametrize(
    ("result", "attempts", "due"),
    [
        (None, 0, None),
        (Requeue(after=5), 0, 105),
        (Poll(after=5), 0, None),
        (Poll(after=5, pending=True), 3, None),
    ],
)
def test_what_a_success_stores(result, attempts, due):
    assert after(FAILING, Outcome(Verdict.DONE, result))[0] == Row(KEY, "uid", attempts, due)


def test_a_new_holder_keeps_to_the_backoff_unless_the_object_changed():
    assert on_takeover(FAILING, "7", now=100) == (False, Wakeup(10, "retry"))
    assert on_takeover(Row(KEY, "uid", 1, None, "for good", "7"), "7", now=100) == (True, None)
    assert on_takeover(FAILING, "8", now=100) == (True, None)
