"""An earlier commit of Wakeline, from this clone's history, on today's dependencies."""

import fcntl
import subprocess
import sys
import sysconfig
import tempfile
import venv
import zlib
from pathlib import Path

from tests.support.cache import USER_CACHE
from wakeline.errors import SetupError

ROOT = Path(__file__).parents[2]
CACHE = USER_CACHE / "wakeline/releases"
RELEASES = ["9935766", "656dcf9"]


def program(commit):
    return [str(python(commit)), "-P", "-m", "wakeline.cli"]


def python(commit):
    """An environment of its own, so that the processes which it starts are of that commit too."""
    folder = CACHE / f"{commit}-{zlib.crc32(sys.prefix.encode()):x}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "ready").exists():
            _install(commit, folder)
            (folder / "ready").touch()
    return folder / "bin/python"


def _install(commit, folder):
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True)
    if archive.returncode:
        raise SetupError(f"this clone lacks the commit {commit}: fetch its whole history")
    venv.create(folder, clear=True, symlinks=True)
    with tempfile.TemporaryDirectory() as source:
        subprocess.run(["tar", "-x"], input=archive.stdout, cwd=source, check=True)
        pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python"]
        subprocess.run([*pip, "install", "-qq", "--no-deps", source], check=True)
    [packages] = folder.glob("lib/python*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
