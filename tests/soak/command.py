"""A soak in a process of its own, since it moves into private namespaces."""

import subprocess
import sys

from tests.conftest import available
from tests.support import namespaces
from tests.support.releases import ROOT


def soak(folder, *flags):
    with available():
        namespaces.require_root()
    command = [sys.executable, "-m", "tests.soak", *flags, f"--folder={folder}"]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
