"""`wakeline` in a process that is forked from one with the libraries already imported.

Importing is most of what a test's short-lived processes cost. They are still processes of their
own, with their own environment, signals and exit code. They run no `atexit` hooks.
"""

import gc
import importlib
import multiprocessing
import os
import subprocess
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

from tests.support import timers

_SERVER = multiprocessing.get_context("forkserver")
# Nothing that registers a metric, or a watcher would export a worker's.
_SERVER.set_forkserver_preload(
    [
        "docker",
        "nats",
        "prometheus_client",
        "psycopg",
        "uvloop",
        "wakeline.cli.main",
        "wakeline.controllers.vm",
        "wakeline.kinds.apps_v1",
        "wakeline.kinds.core_v1",
        "wakeline.runtime.manager",
        "wakeline.runtime.status.client",
        "wakeline_store.database",
    ]
)


class Forked:
    """As much of `subprocess.Popen` as `Child` uses."""

    def __init__(self, words, environment, stdout, stderr):
        given = (list(map(str, words)), environment, stdout, stderr)
        self._process = _SERVER.Process(target=_become_wakeline, args=given, daemon=True)
        self._process.start()
        self.pid = self._process.pid

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired("wakeline", timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def kill(self):
        self._process.kill()


def run(words, environment):
    with tempfile.TemporaryDirectory() as folder:
        outputs = [Path(folder, name) for name in ("stdout", "stderr")]
        process = Forked(words, environment, *outputs)
        try:
            code = process.wait()
        finally:
            process.kill()
        return subprocess.CompletedProcess(words, code, *(each.read_text() for each in outputs))


def _become_wakeline(words, environment, stdout, stderr):
    gc.freeze()  # A collection would copy every page that is shared with the server.
    os.setsid()
    for number, file in ((1, stdout), (2, stderr)):
        with file.open("ab") as output:
            os.dup2(output.fileno(), number)
    os.environ.clear()
    os.environ.update(environment)
    threading.Thread(target=_end_with_the_tests, daemon=True).start()
    timers.scale(environment.get(timers.VARIABLE, ""))
    if prelude := environment.get("TEST_PRELUDE"):
        importlib.import_module(prelude).prepare()

    from wakeline.cli.main import main

    main(words, prog_name="wakeline")


def _end_with_the_tests():
    multiprocessing.parent_process().join()
    os._exit(1)
