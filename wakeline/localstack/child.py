"""A process of ours that cannot outlive us."""

import ctypes
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from wakeline.errors import SetupError
from wakeline.localstack.output import Output

_PR_SET_PDEATHSIG = 1
_prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else None


class Child:
    def __init__(
        self,
        name: str,
        command: Sequence[object],
        log: Path,
        *,
        environment: Mapping[str, str] | None = None,
        is_ready: Callable[[], bool] = lambda: True,
    ) -> None:
        self.name, self.command, self.log = name, [str(part) for part in command], log
        self._environment, self._is_ready = environment, is_ready
        self._process: subprocess.Popen[bytes] | None = None
        self._output: Output | None = None

    @property
    def pid(self) -> int:
        assert self._process is not None
        return self._process.pid

    @property
    def exit_code(self) -> int | None:
        return self._process.poll() if self._process else None

    @property
    def is_suspended(self) -> bool:
        if sys.platform != "linux" or self.exit_code is not None:
            return False
        found = os.waitid(os.P_PID, self.pid, os.WSTOPPED | os.WEXITED | os.WNOHANG | os.WNOWAIT)
        return found is not None and found.si_code == os.CLD_STOPPED

    def listen(self) -> Output:
        """Before it is launched."""
        self._output = Output(self.log)
        return self._output

    def launch(self) -> None:
        with (Path(os.devnull) if self._output else self.log).open("ab") as log:
            self._process = subprocess.Popen(
                self.command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE if self._output else log,
                stderr=subprocess.STDOUT,
                env=self._environment,
                start_new_session=True,  # Ctrl-C is for us, and we stop them in order.
                preexec_fn=_die_with_parent,
            )
        if self._output and self._process.stdout:
            self._output.follow(self._process.stdout)

    def start(self, within: float = 90) -> None:
        self.launch()
        deadline = time.monotonic() + within
        while not self._is_ready():
            if self.exit_code is not None or time.monotonic() > deadline:
                raise self.failure("did not start")
            time.sleep(0.05)

    def failure(self, what: str) -> SetupError:
        if self._output:
            last = self._output.last_words()
        else:
            last = self.log.read_text(errors="replace").splitlines()[-3:]
        return SetupError("\n  ".join([f"{self.name} {what}. The end of {self.log}:", *last]))

    def send(self, number: int) -> None:
        if self._process:
            self._process.send_signal(number)

    def stop(self, grace: float = 10) -> None:
        if self._process and self._process.poll() is None:
            self.send(signal.SIGCONT)
            self.send(signal.SIGTERM)
            self.wait(grace)

    def wait(self, grace: float = 10) -> None:
        """For one that was told to stop."""
        if self._process:
            try:
                self._process.wait(grace)
            except subprocess.TimeoutExpired:
                self.kill()

    def kill(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()


def _die_with_parent() -> None:
    if _prctl:
        _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
