"""The committed log of a real run, against today's code and against changed code."""

import json
import subprocess
import types
from pathlib import Path

import pytest

from tests.support.site import WAKELINE
from wakeline import testing
from wakeline.controllers.vm import lifecycle, placement, power, resizing, vms

FIXTURES = Path(__file__).parents[1] / "fixtures"
INCIDENT = FIXTURES / "incident-1.jsonl"


@pytest.fixture
def changed(monkeypatch):
    def changed(old, new):
        """Run the VM controller with one edit to its source. Returns the edit's line."""
        modules = (lifecycle, power, placement, resizing)
        [module] = [m for m in modules if old in Path(m.__file__).read_text()]
        source, edited = (
            Path(module.__file__).read_text().replace(old, new),
            {"__name__": module.__name__},
        )
        exec(compile(source, module.__file__, "exec"), edited)
        for name, value in edited.items():
            if isinstance(value, types.FunctionType) and value.__module__ == module.__name__:
                monkeypatch.setattr(getattr(module, name), "__code__", value.__code__)
        return source[: source.index(new)].count("\n") + 1

    return changed


@pytest.mark.parametrize("name", ["incident-1.jsonl", "incident-1.msgpack"])
def test_the_incident_replays_clean(name):
    reconciles = INCIDENT.read_text().count('"record":"reconcile"')
    assert testing.replay(FIXTURES / name, vms) == reconciles == 8


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ('"Active", "Running")', '"Active", "Up")', '"Up"'),
        (
            "await ctx.service(Hosts).stop(host, server)",
            "pass  # changed",
            "before, or without, Hosts.stop",
        ),
        ("= placement.host, server.id", '= placement.host, "x"', 'state.server: "'),
        ("else _FIRST_USAGE_AFTER)", "else 4)", "poll.after: 3 -> 4"),
        ('ctx.event("Resized"', 'ctx.event("Grown"', 'events[0].reason: "Resized" -> "Grown"'),
    ],
)
def test_a_one_line_change_fails_with_its_diff(changed, old, new, complaint):
    changed(old, new)
    with pytest.raises(AssertionError, match="diverged") as raised:
        testing.replay(INCIDENT, vms)
    assert complaint in str(raised.value)


def test_a_changed_call_is_shown_by_field_and_by_line(changed):
    line = changed("server, blueprint.size)", "server, server.size)")
    with pytest.raises(AssertionError) as raised:
        testing.replay(INCIDENT, vms)
    assert f"Hosts.resize differently (resizing.py:{line}, resize)" in str(raised.value)
    assert "size.millicores: 2000 -> 1000" in str(raised.value)


SURVEY = "    blueprint, fit = await _wanted("


def test_reads_may_move_and_repeat(changed):
    changed(
        SURVEY,
        "    await placement.hosts.find(placement.host, placement.owner)\n"
        f"    await ctx.cluster_id()\n{SURVEY}",
    )
    assert testing.replay(INCIDENT, vms) == 8


def test_a_read_that_was_never_recorded_is_inconclusive_and_no_pass(changed):
    changed(SURVEY, f"    await placement.hosts.servers('a', 'b', 'c')\n{SURVEY}")
    with pytest.raises(AssertionError, match=r"(?s)inconclusive.*never recorded"):
        testing.replay(INCIDENT, vms)
    assert testing.replay(INCIDENT, vms, allow_inconclusive=True) == 1


def wakeline(*words):
    return subprocess.run([*WAKELINE, *map(str, words)], capture_output=True, text=True)


def test_the_command_exits_1_on_a_divergence_and_its_json_never_varies(tmp_path):
    assert json.loads(wakeline("replay", INCIDENT, "-o", "json").stdout)["findings"] == []
    (edited := tmp_path / "edited.jsonl").write_text(INCIDENT.read_text().replace("Running", "Up"))
    first, second = (wakeline("replay", edited, "-o", "json") for _ in range(2))
    report = json.loads(first.stdout)
    assert (first.returncode, first.stdout) == (1, second.stdout)
    assert len(report["findings"]) == report["summary"]["diverged"] > 1


def test_history_says_from_a_file_why_a_vm_failed():
    story = wakeline("history", "vm/web", "--file", INCIDENT, "--last=0").stdout
    for part in ("Hosts.prepare failed: cannot pull", "attempt 2", "spec.resource.cpu: 1 -> 2"):
        assert part in story
    assert "died" in story and story.endswith("now: deleted\n")


def test_a_recorded_error_names_a_class_and_imports_nothing(tmp_path):
    hostile = INCIDENT.read_text().replace('"types":["', '"types":["this.s","SystemExit","')
    (file := tmp_path / "log.jsonl").write_text(hostile)
    done = wakeline("replay", file)
    assert hostile != INCIDENT.read_text()
    assert "Zen of Python" not in done.stdout and done.stdout.endswith("gaps\n")
