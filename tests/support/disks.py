"""Small file systems in memory, which a fault can fill."""

import os
import subprocess
import threading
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
        ballast, is_over = self._folder / "ballast", threading.Event()

        def take_what_is_free():
            state = os.statvfs(self._folder)
            if free := state.f_bavail * state.f_frsize:
                with suppress(OSError):  # The server writes meanwhile, so this may be too much.
                    os.posix_fallocate(file.fileno(), ballast.stat().st_size, free)

        def keep_full():
            """A server may free some room, as SQLite does with its log."""
            while not is_over.wait(0.01):
                take_what_is_free()

        with ballast.open("wb") as file:
            take_what_is_free()
            (filler := threading.Thread(target=keep_full)).start()
            try:
                yield
            finally:
                is_over.set()
                filler.join()
        ballast.unlink()

    def unmount(self):
        subprocess.run(["umount", "--lazy", self._folder], check=True)
