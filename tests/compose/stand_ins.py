"""Images under the names that the compose file uses, built from the servers that tests run."""

import fcntl
import re
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.cache import USER_CACHE
from wakeline.localstack import binaries

ROOT = Path(__file__).parents[2]
CACHE = USER_CACHE / "wakeline/stand-ins"
PATH = "ENV PATH=/servers:/usr/bin:/usr/sbin:/bin:/usr/lib/postgresql/15/bin"

# What the public image's entry point does with the two variables that we set.
POSTGRES = """#!/bin/sh -e
data=/var/lib/postgresql/data
chown postgres $data && chmod 700 $data
as="setpriv --reuid postgres --regid postgres --clear-groups"
if [ ! -e $data/PG_VERSION ]; then
    $as initdb -U $POSTGRES_USER --pwfile $POSTGRES_PASSWORD_FILE -E UTF8 $data
    echo "CREATE DATABASE $POSTGRES_USER" | $as postgres --single -D $data postgres
    echo "host all all all scram-sha-256" >> $data/pg_hba.conf
fi
exec $as postgres -D $data -h '*' -k /tmp
"""


def build(dockerd, images, scratch):
    def named(word):
        return next(image for image in images if word in image)

    # With these on PATH, the control plane's build has nothing to fetch: it has no network here.
    programs = [
        binaries.locate(each) for each in ("etcd", "kube-apiserver", "kube-controller-manager")
    ]
    programs += [programs[0].with_name("etcdctl"), binaries.fetched("kubectl")]
    build_python(dockerd, scratch, programs)

    (start := scratch / "start-postgres").write_text(POSTGRES)
    start.chmod(0o755)
    contents = ["-C", _debian("postgresql-15"), ".", "-C", scratch, start.name]
    _import(dockerd, named("postgres"), contents, [f'ENTRYPOINT ["/{start.name}"]'])

    root = _with(scratch / "nats", [nats := binaries.locate("nats-server")])
    shutil.copy(shutil.which("busybox"), root / "servers/wget")
    linked = subprocess.run(["ldd", nats], capture_output=True, text=True).stdout
    for library in re.findall(r"(?<!\S)/\S+", linked):
        run("cp", "--parents", "--dereference", library, root)
    _import(dockerd, named("nats"), ["-C", root, "."])


def build_python(dockerd, scratch, programs=()):
    """With every wheel that our Dockerfile installs, and these programs on its PATH."""
    assert sys.version_info[:2] == (3, 11), "the wheels must suit the stand-in: use Python 3.11"
    pip = [sys.executable, "-m", "pip", "-qq", "wheel", "--wheel-dir", scratch / "wheels"]
    run(*pip, "-r", ROOT / "requirements.txt", "hatchling")
    contents = ["-C", _debian("python3,python3-venv,python-is-python3"), "."]
    contents += ["-C", scratch, "wheels", "-C", _with(scratch / "servers", programs), "servers"]
    offline = ["ENV PIP_NO_INDEX=1", "ENV PIP_FIND_LINKS=/wheels"]
    _import(dockerd, "python:3.11-slim", contents, offline)


def _with(root, programs):
    (folder := root / "servers").mkdir(parents=True)
    for program in programs:
        shutil.copy(program, folder)
    return root


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


def _debian(packages):
    root = CACHE / packages
    (debs := CACHE / "debs").mkdir(parents=True, exist_ok=True)
    with (CACHE / "lock").open("w") as lock:  # `test-compose` and `test-node` may run at once.
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (root / "complete").exists():
            shutil.rmtree(root, ignore_errors=True)
            wanted = [f"--include={packages}", f"--cache-dir={debs}"]
            # In its own namespace, or a failure would leave /proc mounted in the cache.
            bootstrap = ["unshare", "--mount", "debootstrap", "--variant=minbase"]
            run(*bootstrap, *wanted, "bookworm", root)
            shutil.rmtree(root / "var/cache/apt/archives")
            (root / "complete").touch()
    return root


def _import(dockerd, image, contents, changes=()):
    repository, _, tag = image.rpartition(":")
    with subprocess.Popen(["tar", "-c", *map(str, contents)], stdout=subprocess.PIPE) as tar:
        chunks = iter(lambda: tar.stdout.read(2**20), b"")
        dockerd.client.import_image_from_data(chunks, repository, tag, [PATH, *changes])
