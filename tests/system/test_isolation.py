"""Whatever a controller, a mapper or a service does costs its own key, and shows in `status`."""

from pathlib import Path

import pytest

from tests.support import unruly
from tests.support.waiting import until

UNRULY = f"--controller={Path(unruly.__file__)}"


@pytest.fixture
def pranks(site):
    site.command("install", UNRULY)
    site.expects_traceback = True
    return site.objects("test.example.com/v1", "Prank")


def count(site, name):
    return len(file.read_text()) if (file := site.folder / name).exists() else 0


def test_nothing_that_a_controller_raises_or_passes_stops_the_worker(site, pranks, postgres):
    site.store_url = postgres.new_database()
    process = site.start("run", UNRULY)
    for trick in (*unruly.FAILURES, "log", "conflict"):
        pranks.create(trick, trick=trick)
    pranks.reaches("log", heard="")
    process.says('{"trick":"log"}')
    until(lambda: set(site.stuck("failing")) == set(unruly.FAILURES))
    assert "conflict" in until(lambda: site.stuck("waiting"))["conflict"]["why"]

    for trick in unruly.FAILURES:
        pranks.edit(trick, trick="")
    for trick in unruly.FAILURES:
        pranks.reaches(trick, heard="")
    assert process.exit_code is None
    assert {r["name"] for r in site.exported() if r["record"] == "reconcile"} >= {"surrogate"}


def test_a_mapper_that_fails_is_named_until_its_object_is_mended(site, pranks):
    configs = site.objects("v1", "ConfigMap")
    process = site.start("run", UNRULY).ready()
    site.kube.create(configs.path, {"metadata": {"name": "bad"}, "data": {"exit": ""}})
    until(lambda: site.has_problem("mapper of configmaps", "/bad", "SystemExit"))
    process.ready()
    configs.delete("bad")
    until(lambda: not site.has_problem("mapper"))


@pytest.mark.parametrize("ending", ["return", "raise"])
def test_a_listener_that_ends_is_started_again_and_nothing_is_missed(site, pranks, ending):
    process = site.start("run", UNRULY)
    pranks.create("a")
    pranks.reaches("a", heard="")
    (site.folder / "listener.new").write_text(ending)
    (site.folder / "listener.new").rename(site.folder / "listener")
    until(
        lambda: site.has_problem("Outside.listen", "hung up" if ending == "raise" else "returned")
    )
    (site.folder / "news").write_text("missed")
    (site.folder / "listener").unlink()
    pranks.reaches("a", heard="missed")
    assert process.exit_code is None


def test_a_key_that_costs_a_worker_its_lease_backs_off_and_is_named(site, pranks):
    site.start("watch", UNRULY)
    workers = [site.start("reconcile", UNRULY) for _ in range(2)]
    until(lambda: [each.partitions for each in workers] == [16, 16])
    pranks.create("blocker", trick="block")
    until(lambda: any("our leases have run out" in each.output for each in workers))
    blocker = until(lambda: site.stuck("failing"))["blocker"]
    assert "blocks its worker in sleep_badly" in blocker["why"]

    site.kube.create(  # News of something else does not cut the backoff short.
        site.objects("v1", "ConfigMap").path,
        {"metadata": {"name": "news"}, "data": {"prank": "blocker"}},
    )
    for number in range(8):
        pranks.create(f"healthy-{number}")
    for number in range(8):
        pranks.reaches(f"healthy-{number}", heard="")
    assert count(site, "blocks") == 1
    pranks.edit("blocker", trick="")
    pranks.reaches("blocker", heard="")


def test_a_key_that_keeps_waking_itself_is_slowed_and_named_with_its_field(site, pranks):
    process = site.start("run", UNRULY)
    pranks.create("loop", trick="loop")
    pranks.create("spin", trick="spin")
    looping = until(lambda: len(found := site.stuck("looping")) == 2 and found)
    assert "changes data.checked of configmaps/loop" in looping["loop"]["why"]
    assert "asks to run again at once" in looping["spin"]["why"]
    process.says("keeps triggering its own reconciles")

    until(lambda: count(site, "loops") >= 32)
    times = [r["time"] for r in site.exported("--name=loop") if r["record"] == "reconcile"]
    assert times[-1] - times[-2] >= 0.5
    pranks.edit("loop", trick="")
    until(lambda: set(site.stuck("looping")) == {"spin"})


def test_a_periodic_task_keeps_its_last_run_across_restarts(site, pranks):
    process = site.start("run", UNRULY)
    until(site.rows)
    process.stop()
    site.start("run", UNRULY)
    pranks.create("clock", trick="interrupt")  # Its fourth attempt comes after any first run.
    until(lambda: any(row["attempts"] >= 4 for row in site.rows()))
    assert count(site, "hourly") == 1


def test_the_effect_of_a_reconcile_that_is_cut_off_is_in_the_history(site, pranks):
    process = site.start("run", UNRULY, "--shutdown-grace=200ms")
    pranks.create("a", trick="hang")
    until(lambda: site.objects("v1", "ConfigMap").get("a"))
    pranks.create("b")
    pranks.reaches("b", heard="")
    process.stop()
    story = site.command("history", "prank/a", UNRULY)
    assert "abandoned" in story and "kubernetes.apply" in story and "cut off" in story
    site.command("log", "export", site.folder / "log", "--kind=prank", UNRULY)
    assert "1 skipped" in site.command("replay", site.folder / "log", UNRULY)
