"""Fixed bugs of real operators. Each module has `REPORT`, `SAMPLES`, `make(fixed)` and `check`.

The search was developed with those in `known/`. Those in `fresh/` were chosen after that.
"""

import re
import warnings
from importlib import import_module
from pathlib import Path

from wakeline import testing


def names(folder):
    return sorted(f"{folder}.{each.stem}" for each in (Path(__file__).parent / folder).glob("*.py"))


def load(name):
    return import_module(f"tests.bugs.{name}")


def listed(made):
    return made if isinstance(made, list) else [made]


def explored(samples, made, **options):
    """The report. Empty if nothing is found."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", testing.SimulationWarning)
        try:
            testing.explore(samples, *listed(made), **options)
        except AssertionError as error:
            return str(error)
    return ""


def headline(report):
    return re.split("[:\\n]", report)[0]
