"""Each reduced bug is real: its own steps show it in the buggy form, and not in the fixed one."""

from importlib import import_module
from pathlib import Path

import pytest

from wakeline import testing

NAMES = sorted(each.stem for each in (Path(__file__).parents[1] / "bugs/known").glob("*.py"))


@pytest.mark.thorough
@pytest.mark.parametrize("name", NAMES)
def test_the_steps_of_its_report_tell_the_two_forms_apart(name):
    bug = import_module(f"tests.bugs.known.{name}")
    testing.simulate(bug.SAMPLES, bug.make(False))
    bug.check(bug.make(True))
    with pytest.raises(AssertionError):
        bug.check(bug.make(False))
