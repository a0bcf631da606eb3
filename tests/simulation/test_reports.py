"""What a finding tells its reader."""

import base64
import json
import shlex
import subprocess
import sys

import pytest
import yaml

from tests.simulation import apps
from tests.simulation.apps import App, app, controller
from tests.support.site import WAKELINE
from wakeline import Denied, SetupError, testing
from wakeline.kinds import ConfigMap, Deployment, Secret

PASSWORDS = ["correct-horse" * 20, "battery-staple", "pw1"]

OPERATOR = """
from wakeline import Controller, Metadata, Model, Resource, Sensitive, Status
from wakeline.kinds import ConfigMap, Secret

class Spec(Model):
    password: Sensitive[str]

class App(Resource, group="test.example.com", version="v1"):
    spec: Spec
    status: Status

keeper = Controller(App, owns=[Secret, ConfigMap])

@keeper.reconcile
async def reconcile(app, ctx):
    if not await ctx.get(Secret, "a"):
        data = {"password": app.spec.password}
        await ctx.ensure(Secret(metadata=Metadata(name="a"), string_data=data))
        if len(app.spec.password) > 5:
            url = {"url": f"db://app:{app.spec.password}@db"}
            await ctx.ensure(ConfigMap(metadata=Metadata(name="a"), data=url))
"""


async def second_child_only_with_the_first(obj, ctx):
    if obj.spec.size == 2 and not await ctx.get(ConfigMap, f"{obj.metadata.name}-1"):
        await ctx.ensure(apps.config_map(f"{obj.metadata.name}-1"))
        await ctx.ensure(apps.config_map(f"{obj.metadata.name}-2"))


careless = controller(second_child_only_with_the_first, owns=[ConfigMap])


def test_a_report_has_the_smallest_scenario_each_call_and_a_test_that_fails():
    steps = [app("x"), app(), app(image="app:2"), app("y"), app(image="app:2", size=2)]
    with pytest.raises(AssertionError) as raised:
        testing.explore(steps, careless)
    said, _, test = str(raised.value).partition("A test to paste:\n")
    line = second_child_only_with_the_first.__code__.co_firstlineno + 2
    call = f"kubernetes.apply configmaps a-1 (test_reports.py:{line})"
    assert said.startswith(
        "it ends unlike the undisturbed run:\n"
        "  missing: ConfigMap default/a-2\n\n"
        "The smallest scenario that shows it:\n"
        '  1. App a is created: {"spec": {"image": "app:2", "size": 2}}\n\n'
        "The fault:\n"
        f"  crash-after:1: the worker crashes after {call}\n"
    )
    assert f"{call} succeeded, but the worker crashed" in said

    pasted = {}
    exec(test, pasted)
    with pytest.raises(AssertionError, match="missing: ConfigMap default/a-2"):
        pasted["test_what_explore_found"]()


def test_an_invariant_is_held_to_generated_scenarios_too():
    async def reconcile(obj, ctx):
        obj.status.n, obj.status.text = obj.spec.size, obj.spec.image

    def is_small(ending):
        return all(each.status.n < 3 for each in ending.all(App))

    operator = controller(reconcile)
    testing.explore([app()], operator, invariants=[is_small], max_runs=20, derive=False)
    with pytest.raises(
        AssertionError, match=r'(?s)is_small does not hold.*"size": 3.*=\[is_small\]'
    ):
        testing.explore([app()], operator, invariants=[is_small])


def kubectl_names(password):
    """A long one must not show in part either."""
    return [password[:18], base64.b64encode(password.encode()).decode()[:24]]


@pytest.mark.parametrize("second", PASSWORDS[1:])
def test_the_command_shows_no_secret_and_prints_a_command_and_a_test_that_fail(tmp_path, second):
    def wakeline(*words):
        done = subprocess.run(
            [*WAKELINE, *words],
            capture_output=True,
            text=True,
            cwd=tmp_path,
            env={"TMPDIR": str(tmp_path)},
        )
        assert done.returncode == 1 and not done.stderr, done
        for text in (*kubectl_names(PASSWORDS[0]), *kubectl_names(second)):
            assert text not in done.stdout
        return done.stdout

    (tmp_path / "keeper.py").write_text(OPERATOR)
    steps = [app(password=each) for each in (PASSWORDS[0], PASSWORDS[0], second)]
    (tmp_path / "life.yaml").write_text(yaml.safe_dump_all(steps))
    start = "replay", "life.yaml", "--controller=keeper.py", "--explore"
    assert "Secret default/a: data.password: expected" in wakeline(*start)
    found = json.loads(wakeline(*start, "-o", "json"))
    again = shlex.split(found["command"])[1:]
    assert found["problems"][-1] in wakeline(*again)
    assert json.loads(wakeline(*again, "-o", "json"))["problems"] == found["problems"]

    (tmp_path / "pasted.py").write_text(f"{found['test']}\ntest_what_explore_found()\n")
    ran = subprocess.run([sys.executable, "pasted.py"], capture_output=True, cwd=tmp_path)
    assert b"AssertionError: it ends unlike a fresh install" in ran.stderr


def test_a_copied_secret_is_hidden_in_a_difference_and_in_the_test():
    async def copy_once(obj, ctx):
        if not await ctx.get(Secret, "copy") and (source := await ctx.get(Secret, "source")):
            await ctx.ensure(apps.secret("copy", entry=source.text("entry")))

    def source(password):
        head = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "source"}}
        return head | {"data": {"entry": base64.b64encode(password.encode()).decode()}}

    (copier := controller(copy_once, owns=[Secret])).watches(Secret)
    with pytest.raises(AssertionError, match=r"Secret default/copy: data.entry") as raised:
        testing.explore([source(PASSWORDS[0]), app(), source(PASSWORDS[1])], copier)
    assert not [x for each in PASSWORDS for x in kubectl_names(each) if x in str(raised.value)]


def test_a_refusal_shows_no_secret():
    made = {}
    exec(OPERATOR, made)

    @made["keeper"].validate
    def validate(obj, old):
        raise Denied(f"{obj.spec.password} is weak")

    with pytest.raises(AssertionError, match=r"denied the request: \[redacted 1\] is weak"):
        testing.simulate([app(password=PASSWORDS[1])], made["keeper"])


def test_what_cannot_be_checked_is_refused():
    async def invariant(ending):
        return False

    with pytest.raises(SetupError, match="not async def"):
        testing.simulate([app()], careless, invariants=[invariant])
    with pytest.raises(SetupError, match=r"step 2 needs .* metadata\.name"):
        testing.simulate([app(), app() | {"metadata": {"generateName": "a-"}}], careless)


@pytest.mark.parametrize(
    ("misuse", "said"),
    [
        (lambda: testing.simulate(app(), careless), "put the manifest in one"),
        (lambda: testing.simulate([app()], [careless]), "each Controller as its own argument"),
        (lambda: testing.failing("Deployment", "a"), "a kind from wakeline.kinds"),
        (lambda: careless.depends_on_history(App, ["spec"]), "each path as a separate string"),
        (
            lambda: testing.simulate([app() | {"apiVersion": "test.example.com/v2"}], careless),
            "not served as test.example.com/v2",
        ),
    ],
)
def test_a_misuse_is_explained(misuse, said):
    with pytest.raises((TypeError, SetupError), match=said):
        misuse()


def test_a_failing_workload_that_never_exists_is_named():
    with pytest.raises(AssertionError, match="deployments default/dmeo never existed"):
        testing.simulate([testing.failing(Deployment, "dmeo"), app()], careless)


@pytest.mark.parametrize("is_edited", [False, True])
def test_a_copy_of_a_secret_in_a_spec_is_neither_shown_nor_varied(is_edited):
    async def reconcile(obj, ctx):
        await ctx.get(Secret, "theirs")
        if is_edited:
            obj.status.n = obj.status.n or sum(obj.spec.image.encode())
        elif obj.spec.size == 2:
            raise TypeError

    theirs = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "theirs"}}
    steps = [theirs | {"stringData": {"password": "Hunter2SuperSecret"}}]
    with pytest.raises(AssertionError) as raised:
        testing.explore(
            [*steps, app(image="Hunter2SuperSecret")], controller(reconcile, reads=[Secret])
        )
    assert "SuperSecret" not in str(raised.value)


def test_an_invariant_may_fail_as_a_test_does():
    async def nothing(obj, ctx):
        pass

    def is_single(ending):
        if any(each.spec.size > 1 for each in ending.all(App)):
            pytest.fail("it has grown")

    with pytest.raises(AssertionError, match=r"is_single does not hold: .*it has grown"):
        testing.explore([app()], controller(nothing), invariants=[is_single], max_runs=20)
