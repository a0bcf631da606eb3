"""From the processes' reports to what `wakeline status` prints."""

from wakeline.cli.work import status_screen
from wakeline.events.reports import Report
from wakeline.runtime.status.overview import Overview, StreamUse, filled_in

LEADER = {"process": "w", "problems": {}, "watcher": {"name": "w", "leading": True, "watches": []}}


def worker(name, partitions, peers="ab", stuck=(), failing=0, problems=None, host_problem=None):
    """The partition 3 stands for all the later ones."""
    held = [each for each in range(1024) if min(each // 32, 3) in partitions]
    controller = {"controller": "vm", "buckets": held, "stuck": stuck}
    controller |= dict.fromkeys(("lag", "queued", "running", "keys"), 0)
    controller["stuck_counts"] = {"failing": failing}
    host = {"name": "h", "driver": "docker", "cordoned": False, "problem": host_problem}
    report = {"name": name, "peers": list(peers), "controllers": [controller]}
    return {"process": name, "problems": problems or {}, "worker": report, "hosts": [host]}


def seen(*reports, used=0):
    log = StreamUse(stream="x_events", bytes=used, max_bytes=1000, messages=1)
    blank = Overview(installation="x", time=100, problems=[], log=log)
    return filled_in(blank, [Report.model_validate(each) for each in reports])


def test_all_is_well_when_every_partition_has_a_worker_that_answers():
    overview = seen(LEADER, worker("a", [0, 1, 3]), worker("b", [2]), used=799)
    assert overview.problems == [] and "31: 0-1,3-31" in "\n".join(status_screen.lines(overview))


def test_a_silent_worker_and_its_partitions_are_named():
    silent, idle = seen(LEADER, worker("a", [0, 1, 3])).problems
    assert "the worker b does not answer" in silent and "1 of the partitions of vm" in idle


def test_a_shared_problem_shows_once_and_one_workers_view_of_a_host_counts():
    down = {"store": "it is down"}
    a, b = (
        worker("a", [0, 1], problems=down, host_problem="gone"),
        worker("b", [2, 3], problems=down),
    )
    shared, full, host = seen(LEADER, a, b, used=800).problems
    assert (shared, host) == ("store: it is down (a and 1 more)", "host h: gone")
    assert "80% full" in full and "--max-bytes=2000" in full


def test_an_error_cannot_drive_the_terminal_and_the_rest_are_counted():
    key = {"cluster": "default", "group": "", "kind": "K", "namespace": "n", "name": "v"}
    stuck = key | {"controller": "vm", "state": "failing", "attempts": 3, "next_try": 112}
    report = worker("a", [0, 1, 2, 3], "a", [stuck | {"why": "a\n\x1b[2J"}], failing=70)
    lines = status_screen.lines(seen(LEADER, report))
    assert lines[3].split() == ["vm/n/v", "failing", "3", "in", "12", "s", r"a\n\x1b[2J"]
    assert lines[4] == "and 69 more; in all, 70 failing"
