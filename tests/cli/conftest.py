import os
import shutil
from pathlib import Path

import pytest

from tests.support.site import WAKELINE, bare_environment
from wakeline.localstack.child import Child

CACHE = os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache")


def copy_of_the_source(folder):
    """To build from, since a build leaves files behind."""
    left_out = shutil.ignore_patterns(".*", "build", "tests", "__pycache__")
    return shutil.copytree(Path(__file__).parents[2], folder / "source", ignore=left_out)


@pytest.fixture
def up(tmp_path, cleanup, plane, nats_server):
    """The two servers' fixtures have fetched the programs, or have said why they cannot."""

    def up(*words, program=WAKELINE, **variables):
        environment = os.environ | bare_environment(tmp_path) | {"XDG_CACHE_HOME": CACHE}
        environment |= {"KUBECONFIG": str(tmp_path / "untouched"), "WAKELINE_CONTEXT": "theirs"}
        (log := tmp_path / "up.log").write_text("")
        child = Child(
            "up",
            [*program, "up", "--dir", tmp_path / "my stack", *words],
            log,
            environment=environment | variables,
            is_ready=lambda: "Ctrl-C stops" in log.read_text(),
        )
        cleanup.callback(child.stop)
        child.start(within=180)
        return child

    return up
