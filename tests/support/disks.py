"""Small file systems in memory, which a fault can fill."""

import os
import subprocess
from contextlib import contextmanager, suppress

from wakeline.errors import SetupError


class Disk:
    def __init__(self, folder, megabytes):
        if os.geteuid():
            raise SetupError("mounting a small disk needs root")
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder
        options = f"size={megabytes}m,mode=700"
        subprocess.run(["mount", "-t", "tmpfs", "-o", options, "none", folder], check=True)

    @contextmanager
    def full(self):
        """Writes that need a new page fail with ENOSPC."""
        with (ballast := self._folder / "ballast").open("wb") as file:
            for _ in range(5):  # The server writes meanwhile, so the first size may be too much.
                state = os.statvfs(self._folder)
                if free := state.f_bavail * state.f_frsize:
                    with suppress(OSError):
                        os.posix_fallocate(file.fileno(), ballast.stat().st_size, free)
        yield
        ballast.unlink()

    def unmount(self):
        subprocess.run(["umount", "--lazy", self._folder], check=True)
