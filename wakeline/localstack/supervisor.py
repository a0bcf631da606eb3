"""The processes of `wakeline up`: showing what they say, and bringing back those that fail."""

import signal
from collections.abc import Callable, Sequence
from pathlib import Path

from wakeline.localstack import disks
from wakeline.localstack.child import Child
from wakeline.localstack.output import Output
from wakeline.localstack.servers import Nats


class Supervisor:
    def __init__(self, folder: Path, say: Callable[[str], None]) -> None:
        self._folder, self._say = folder, say
        self._outputs: dict[Child, Output] = {}
        self._shown: list[Child] = []
        self._suspended: set[Child] = set()
        self._short_of_disk: set[Child] = set()

    def start(self, child: Child, *, is_shown: bool = False) -> None:
        child.log.write_text("")
        self._outputs[child] = child.listen()
        if is_shown:
            self._shown.append(child)
        child.start()

    def attend(self) -> None:
        """Raises if one has ended with an error of its own."""
        for child, output in self._outputs.items():
            lines = output.news()
            if child in self._shown:
                for line in lines:
                    self._say(f"{child.name:<9}| {line}")
            self._mend(child, lines)

    def restart_shown(self) -> None:
        for child in self._shown:
            child.send(signal.SIGTERM)
        for child in self._shown:
            child.wait()
        for child in self._shown:
            child.launch()

    def stop(self) -> None:
        for child in reversed(self._outputs):
            child.stop()

    def _mend(self, child: Child, lines: Sequence[str]) -> None:
        code = child.exit_code
        if code is None and isinstance(child, Nats) and (line := disks.failed_write(lines)):
            self._say(f"{child.name} could not write, and waits for its disk: {line}")
            child.kill()
            self._short_of_disk.add(child)
        elif code is None:
            self._note_suspension(child)
        elif problem := disks.problem(self._folder):
            if child not in self._short_of_disk:
                self._say(f"{child.name} has ended, and waits: {problem}")
            self._short_of_disk.add(child)
        elif child in self._short_of_disk:
            self._short_of_disk.remove(child)
            self._say(f"{child.name} has its disk back; starting it again")
            child.launch()
        elif code > 0:
            raise child.failure(f"ended with code {code}")
        else:
            self._say(f"{child.name} was stopped from outside; starting it again")
            child.launch()

    def _note_suspension(self, child: Child) -> None:
        """Of any other hang, the watcher and the workers tell."""
        if not child.is_suspended:
            self._suspended.discard(child)
        elif child not in self._suspended:
            self._suspended.add(child)
            self._say(f"{child.name} is suspended: `kill -CONT {child.pid}` resumes it")
