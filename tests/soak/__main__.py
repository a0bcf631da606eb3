"""Faults under load, held against the promises. docs/explanation/measurements.md has the method."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from tests.soak import prelude
from tests.soak.run import soak
from tests.support import namespaces, releases
from tests.support.versions import nats_program
from wakeline.errors import SetupError
from wakeline.localstack import binaries


def main():
    parser = argparse.ArgumentParser(prog="make soak ARGS=", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--faults", type=int, default=500)
    parser.add_argument("--minutes", type=float, default=20, help="stop injecting after this long")
    parser.add_argument("--without", choices=prelude.GUARDS, help="switch a guard off")
    parser.add_argument("--only", default="", help="a regular expression for the faults' names")
    parser.add_argument("--upgrade-from", default="656dcf9", help="a commit, or '' for none")
    parser.add_argument("--folder", help="for the logs, which are kept if a promise is broken")
    given = vars(parser.parse_args())
    commit = given.pop("upgrade_from")
    first_program = releases.program(commit) if commit else None
    nats_program(), binaries.locate("etcd"), binaries.locate("kube-apiserver")
    namespaces.own_network()
    namespaces.own_mounts()
    folder = Path(tempfile.mkdtemp(prefix="wakeline-soak-", dir=given.pop("folder")))
    print(f"Logs are in {folder}", flush=True)
    report = soak(folder, first_program=first_program, **given)
    print(report, flush=True)
    if report.broken:
        sys.exit(1)
    shutil.rmtree(folder)


if __name__ == "__main__":
    try:
        main()
    except SetupError as error:
        sys.exit(str(error))
