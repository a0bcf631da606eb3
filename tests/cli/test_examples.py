"""The manual's Python and YAML examples, run as a reader would run them."""

import inspect
import shutil
import sys
import types
from functools import partial

import pytest
import yaml

from examples.hello import controller as hello_controller
from tests.support.manual import PAGES, ROOT, blocks, text_of
from tests.support.waiting import until
from wakeline import Controller, Resource, testing
from wakeline._internal.serving.wiring import check_wiring
from wakeline.controllers.at import ats
from wakeline.controllers.vm import hosts_file, vms
from wakeline.kinds import ConfigMap
from wakeline.localstack.child import Child
from wakeline.runtime import definitions
from wakeline.runtime.webhooks.registration import Address

# The tutorial's blocks are files of a project, which test_tutorial.py builds.
WITH_EXAMPLES = [
    page
    for page in PAGES
    if page.name != "first-operator.md" and blocks(page.read_text(), "(?:python|yaml)")
]


@pytest.fixture
def readers_folder(tmp_path, monkeypatch):
    (tmp_path / "tests").mkdir()
    shutil.copy(ROOT / "tests/fixtures/incident-1.jsonl", tmp_path / "tests/incident.jsonl")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(ROOT / "examples")
    monkeypatch.setattr(testing, "explore", partial(testing.explore, max_runs=15))
    yield tmp_path
    sys.modules.pop("memcached", None)  # A page may have changed its controller.


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: str(page.relative_to(ROOT)))
def test_a_pages_examples_work(page, readers_folder, monkeypatch, request):
    text = page.read_text()
    (file := readers_folder / "example.py").write_text("\n\n".join(blocks(text, "python")))
    module = types.ModuleType("example")
    module.__file__ = str(file)
    monkeypatch.setitem(sys.modules, "example", module)
    exec(compile(file.read_text(), file, "exec"), vars(module))

    for name, test in list(vars(module).items()):
        if name.startswith("test_"):
            takes_the_stack = "wakeline_stack" in inspect.signature(test).parameters
            test(request.getfixturevalue("stack")) if takes_the_stack else test()

    controllers = controllers_in(module)
    for document in (x for block in blocks(text, "yaml") for x in yaml.safe_load_all(block)):
        if "hosts" in document:
            (hosts := readers_folder / "hosts.yaml").write_text(yaml.safe_dump(document))
            assert hosts_file.read(hosts).hosts.keys() == document["hosts"].keys()
        elif "kind" in document:
            check_manifest(document, controllers)


def controllers_in(module):
    """One for each of its kinds, if need be one that does nothing. Each must give a CRD."""

    async def nothing(obj, ctx):
        pass

    things = vars(module).values()
    controllers = [each for each in things if isinstance(each, Controller)]
    served = {kind.__kind__.name for each in controllers for kind in each.models}
    for kind in things:
        is_own = inspect.isclass(kind) and kind.__module__ == "example"
        if is_own and issubclass(kind, Resource) and kind.__kind__.name not in served:
            controllers.append(Controller(kind))
    for controller in controllers:
        if controller.reconciler is None:
            controller.reconcile(nothing)
        check_wiring(controller)
    address = Address(installation="example", home="example")
    assert bool(definitions.crds(controllers, address)) == bool(controllers)
    return controllers


def check_manifest(manifest, controllers):
    """It is admitted with every field that it has, and nothing fails."""
    known = (each for each in [*controllers, vms, ats] if manifest["kind"] in names_of(each))
    controller = next(known)
    others = [each for each in controllers if each.kind == controller.kind]
    references = ("cloudInit", "vmName", "secretKeyRef", "fromBackup", "diskName", "backups")
    if any(each in str(manifest) for each in references):
        ending = testing.simulate([manifest], controller, until="5s")
    else:
        ending = testing.simulate([manifest], *others or [controller], until="1h")
        assert ending.failures == []
    [stored] = (each for each in ending.objects.values() if each["kind"] == manifest["kind"])
    assert stored["spec"].keys() >= manifest["spec"].keys()


def names_of(controller):
    return {each.__kind__.name for each in controller.followed}


def test_the_readmes_controller_is_the_example_file_and_works():
    [shown] = blocks(PAGES[0].read_text(), "python")
    assert shown == (ROOT / "examples/hello.py").read_text()
    hello = {"apiVersion": "example.com/v1", "kind": "Hello", "metadata": {"name": "a"}}
    ending = testing.simulate([hello | {"spec": {"message": "hi"}}], hello_controller, strict=True)
    assert ending.get(ConfigMap, "a").data == {"message": "hi"}


def test_the_embedding_example_runs_until_sigterm(bare_site, tmp_path, cleanup):
    """It serves every namespace, so it needs a cluster of its own."""
    site = bare_site
    site.command("install", "--controller=at")
    [program] = blocks(text_of("how-to/embed"), "python")
    (file := tmp_path / "program.py").write_text(
        f"import os; os.chdir({str(tmp_path)!r})\n{program}"
    )
    child = Child(
        "program", [sys.executable, file], tmp_path / "log", environment=site.command_environment
    )
    cleanup.callback(child.kill)
    child.launch()
    until(lambda: "holding 32 of 32 partitions of at" in child.log.read_text())
    child.stop()
    assert child.exit_code == 0
