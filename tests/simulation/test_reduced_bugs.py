"""Each reduced bug is real, the search finds those that it did, and it reports no correct form."""

from importlib import import_module
from pathlib import Path

import pytest

from tests.bugs import reduced
from wakeline import testing

KNOWN = reduced.names("known")
OPERATORS = sorted(each.stem for each in (Path(__file__).parents[1] / "operators").glob("*.py"))
MISSED = (Path(reduced.__file__).parent / "missed.txt").read_text().split()
SHORT = 60


@pytest.mark.thorough
@pytest.mark.parametrize("name", [*KNOWN, *reduced.names("fresh")])
def test_the_steps_of_its_report_tell_the_two_forms_apart(name):
    bug = reduced.load(name)
    testing.simulate(bug.SAMPLES, *reduced.listed(bug.make(True)))
    bug.check(*reduced.listed(bug.make(True)))
    with pytest.raises(AssertionError):
        bug.check(*reduced.listed(bug.make(False)))


@pytest.mark.thorough
@pytest.mark.parametrize("name", KNOWN)
def test_the_buggy_form_is_reported_and_the_fixed_one_is_not(name):
    bug = reduced.load(name)
    assert not reduced.explored(bug.SAMPLES, bug.make(True), max_runs=SHORT)
    assert name.removeprefix("known.") in MISSED or reduced.explored(bug.SAMPLES, bug.make(False))


@pytest.mark.parametrize("name", OPERATORS)
def test_a_correct_operator_raises_no_alarm(name):
    operator = import_module(f"tests.operators.{name}")
    assert not reduced.explored(operator.SAMPLES, operator.make(), max_runs=SHORT)
