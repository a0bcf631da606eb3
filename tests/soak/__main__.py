"""Faults under load, held against the promises. docs/reliability.md has the method."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from tests.soak.run import soak

parser = argparse.ArgumentParser(prog="make soak ARGS=", description=__doc__)
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--faults", type=int, default=200)
parser.add_argument("--minutes", type=float, default=20, help="stop injecting after this long")
parser.add_argument("--without", choices=["fencing", "finalizer"], help="switch a guard off")
parser.add_argument("--only", default="", help="a regular expression for the faults' names")
folder = Path(tempfile.mkdtemp(prefix="wakeline-soak-"))
print(f"Logs are in {folder}", flush=True)
report = soak(folder, **vars(parser.parse_args()))
print(report)
if report.broken:
    sys.exit(1)
shutil.rmtree(folder)
