"""An earlier commit of Wakeline, from this clone's history, on today's dependencies."""

import fcntl
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.cache import USER_CACHE
from wakeline.errors import SetupError

ROOT = Path(__file__).parents[2]
CACHE = USER_CACHE / "wakeline/releases"


def program(commit):
    folder = CACHE / commit
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            _install(commit, folder)
    start = f"import sys; sys.path.insert(0, {str(folder)!r}); import wakeline.cli.__main__"
    return [sys.executable, "-P", "-c", start]


def _install(commit, folder):
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True)
    if archive.returncode:
        raise SetupError(f"this clone lacks the commit {commit}: fetch its whole history")
    with tempfile.TemporaryDirectory(dir=CACHE) as work:
        subprocess.run(["tar", "-x"], input=archive.stdout, cwd=work, check=True)
        pip = [sys.executable, "-m", "pip", "install", "-qq", "--no-deps", "--target=installed"]
        subprocess.run([*pip, "."], cwd=work, check=True)
        Path(work, "installed").rename(folder)
