"""The processes of `wakeline up`: showing what they say, and bringing back those that fail."""

import signal
from collections.abc import Callable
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
            if (code := child.exit_code) is None:
                self._check_running(child, output)
            else:
                self._bring_back(child, output, code)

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

    def _check_running(self, child: Child, output: Output) -> None:
        # After a failed write, NATS goes on answering, and stores nothing until it is restarted.
        if isinstance(child, Nats) and output.failed_write:
            child.kill()
            self._await_disk(child, output.failed_write)
        else:
            self._note_suspension(child)

    def _await_disk(self, child: Child, line: str) -> None:
        self._say(f"{child.name} could not write, and waits for its disk: {line}")
        self._short_of_disk.add(child)

    def _bring_back(self, child: Child, output: Output, code: int) -> None:
        output.read_to_the_end()
        if problem := disks.problem(self._folder):
            if child not in self._short_of_disk:
                self._say(f"{child.name} has ended, and waits: {problem}")
            self._short_of_disk.add(child)
        elif child in self._short_of_disk:
            self._short_of_disk.remove(child)
            self._say(f"{child.name} has its disk back; starting it again")
            child.launch()
        elif output.failed_write and child not in self._shown:
            # The disk has had room again since. A controller's lines may tell of any other disk.
            self._await_disk(child, output.failed_write)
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
