"""The manual's table is true. `make bench-bugs` also searches the fixed forms in full."""

import re
from pathlib import Path

import pytest

from tests.bugs import catalogue
from wakeline import testing
from wakeline_reconciler.execution.live_backend import LiveBackend

BUGS = {each.name: each for each in catalogue.load()}
PAGE = (Path(__file__).parents[2] / "docs/explanation/published-bugs.md").read_text()
ROWS = {
    name: (link, outcome)
    for name, link, outcome in re.findall(
        r"^\| \[(.+?)\]\((.+?)\) \|.+\|.+\| (.+) \|.+\|$", PAGE, re.M
    )
}
SHORT = 45


def test_the_table_has_every_bug_with_its_link():
    assert {name: link for name, (link, _) in ROWS.items()} == {
        name: each.report for name, each in BUGS.items()
    }


@pytest.mark.parametrize("name", [x for x in BUGS if ROWS[x][1] not in ("prevented", "missed")])
def test_the_bug_shows_from_one_manifest(name):
    expected = ROWS[name][1]
    options = {"max_runs": SHORT} if expected == "a warning" else {}
    outcome, said = catalogue.explored(BUGS[name], fixed=False, **options)
    assert outcome == expected, said


@pytest.mark.thorough
@pytest.mark.parametrize("name", BUGS)
def test_the_fixed_form_raises_no_alarm(name):
    outcome, said = catalogue.explored(BUGS[name], fixed=True, max_runs=SHORT)
    assert not outcome.startswith("found"), said
    if ROWS[name][1] == "a warning":
        assert outcome == "nothing", said


@pytest.mark.parametrize(
    ("name", "fault"), [("zookeeper-312", "stale:11"), ("rabbitmq-653", "stale:2")]
)
def test_a_prevented_bug_strikes_only_without_the_check_before_an_effect(name, fault, monkeypatch):
    assert ROWS[name][1] == "prevented"
    first, buggy = BUGS[name].manifest, BUGS[name].make(False)
    steps = [first, testing.settled(), first | {"spec": {"storageGi": 11}}]
    if name == "zookeeper-312":
        steps[-1:] = [testing.deleted(first), testing.settled(), first]
    testing.simulate(steps, buggy, faults=fault)

    async def take_it_for_current(backend):
        pass

    monkeypatch.setattr(LiveBackend, "_require_current", take_it_for_current)
    with pytest.raises(
        AssertionError, match=r"deletionTimestamp|StatefulSet default/demo is deleted"
    ):
        testing.simulate(steps, buggy, faults=fault)
