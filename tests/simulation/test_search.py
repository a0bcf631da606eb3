"""How a search runs: its seed, its processes, its budget, and what steers it."""

import multiprocessing
import os
import pty
import subprocess
from contextlib import suppress

import pytest
import yaml

from tests.simulation import apps
from tests.simulation.apps import app, controller
from tests.support.site import WAKELINE
from wakeline import SetupError, testing
from wakeline.kinds import ConfigMap
from wakeline.simulation.apiserver import cel_rules
from wakeline.simulation.search import explorer, workers

pytestmark = pytest.mark.filterwarnings("ignore:an edit of")


async def sound(obj, ctx):
    await ctx.ensure(apps.config_map(size=obj.spec.size, image=obj.spec.image))
    if len(obj.spec.image) == 1000:
        obj.status.text = "never"


def trials_of(monkeypatch, cores, seed):
    given, give = [], workers.Workers.give
    with monkeypatch.context() as patch:
        patch.setattr(workers, "cores", lambda: cores)
        patch.setattr(workers.Workers, "give", lambda self, x: (given.append(x), give(self, x)))
        testing.explore([app()], controller(sound, owns=[ConfigMap]), max_runs=50, seed=seed)
    return given


def test_a_seed_gives_the_same_search_on_any_number_of_cores(monkeypatch):
    alone = trials_of(monkeypatch, cores=1, seed=1)
    assert len(alone) == 50 and alone == trials_of(monkeypatch, cores=3, seed=1)
    assert alone != trials_of(monkeypatch, cores=1, seed=2)
    assert not multiprocessing.active_children()


def test_a_clean_search_names_the_lines_that_it_never_reached(capsys):
    code = sound.__code__
    testing.explore([app()], controller(sound, owns=[ConfigMap]), max_runs=20)
    assert f"never reached: test_search.py:{code.co_firstlineno + 3}\n" in capsys.readouterr().out
    assert sound.__code__ is code


def test_a_bug_behind_two_branches_and_a_constant_is_found_and_shrunk():
    async def reconcile(obj, ctx):
        if obj.spec.image == "legacy-edition":  # noqa: SIM102 (Each is a branch to be steered by.)
            if obj.spec.size > 2:
                obj.status.n = None + 1

    with pytest.raises(AssertionError) as raised:
        testing.explore([app()], controller(reconcile))
    steps = str(raised.value).partition("shows it:\n")[2].partition("\n\n")[0]
    assert steps == '  1. App a is created: {"spec": {"image": "legacy-edition", "size": 3}}'


def test_a_budget_ends_with_its_time_or_its_runs():
    assert explorer.Budget(seconds=60).spent(runs=10**6, work=10**9, seconds=30) == 0.5
    assert explorer.Budget(runs=10, seconds=60).spent(runs=10, work=0, seconds=1) == 1
    assert explorer.Budget().spent(runs=0, work=0, seconds=10**6) == 0
    assert testing.explore([app()], controller(sound, owns=[ConfigMap]), seconds=0.001) == 1
    with pytest.raises(SetupError, match="above zero"):
        testing.explore([app()], controller(sound, owns=[ConfigMap]), seconds=float("nan"))


def test_a_process_that_dies_ends_the_search():
    async def reconcile(obj, ctx):
        if obj.spec.size == 2:
            os._exit(1)

    with pytest.raises(SetupError, match="a process of the search has died"):
        testing.explore([app()], controller(reconcile))


def test_a_terminal_shows_the_progress(tmp_path):
    hello = {"apiVersion": "example.com/v1", "kind": "Hello", "metadata": {"name": "a"}}
    (file := tmp_path / "a.yaml").write_text(yaml.safe_dump(hello | {"spec": {"message": "a"}}))
    ours, theirs = pty.openpty()
    words = (
        "replay",
        file,
        "--explore",
        "--controller=examples/hello.py",
        "--max-runs=4",
        "--seed=1",
    )
    done = subprocess.run([*WAKELINE, *words], stdout=subprocess.PIPE, stderr=theirs, text=True)
    os.close(theirs)
    shown = b""
    with os.fdopen(ours, "rb", buffering=0) as terminal, suppress(OSError):
        while True:
            shown += terminal.read(1000)
    assert b"exploring: 2 runs, 50%" in shown and "no problem in 4 runs" in done.stdout


def test_without_cel_no_step_is_taken_that_a_rule_might_refuse(monkeypatch):
    from tests.bugs.known import solr_481

    monkeypatch.setattr(cel_rules, "find_spec", lambda name: None)
    monkeypatch.setattr(cel_rules, "_compiled", cel_rules._compiled.__wrapped__)
    with pytest.warns(testing.SimulationWarning, match="is not checked"):
        testing.explore(solr_481.SAMPLES, solr_481.make(True), max_runs=40)
