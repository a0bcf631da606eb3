"""`wakeline up`: start everything, show it working, and stop it all again."""

import asyncio
import fcntl
import importlib.util
import os
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import click

from wakeline._internal.support.terminal import echo
from wakeline.controllers.vm import hosts_file
from wakeline.errors import ReconcileError, SetupError
from wakeline.localstack import binaries, disks, example
from wakeline.localstack.child import Child
from wakeline.localstack.ports import free_port
from wakeline.localstack.private_files import write_private
from wakeline.localstack.reloading import SourceFiles
from wakeline.localstack.servers import (
    ApiServer,
    ControllerManager,
    Etcd,
    Nats,
    accepts,
    page_access,
)
from wakeline.localstack.supervisor import Supervisor
from wakeline.localstack.webhooks import LocalWebhooks
from wakeline.runtime import installing, loading, vm_setup
from wakeline.runtime.options import ClusterOptions
from wakeline.runtime.webhooks import registration
from wakeline.ui import link
from wakeline_drivers.docker import DockerDriver

_FORMAT = "1"
_INSTALLATION = "wakeline"
_TICK = 0.2
_EXAMPLE_PATIENCE = 20
_WAKELINE = (sys.executable, "-P", "-m", "wakeline.cli")
_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@dataclass(frozen=True)
class _Reloading:
    sources: SourceFiles
    variables: dict[str, str]
    """For `wakeline install`."""
    webhook_port: int


@dataclass
class Up:
    folder: Path
    replicas: int
    vm_driver: str | None
    ui_port: int
    default_image: str
    controllers: tuple[str, ...]
    reload: bool = False
    drop_fields: bool = False
    hosts: Path | None = None
    _supervisor: Supervisor = field(init=False)
    _missed_interrupt: bool = False
    _reloading: _Reloading | None = None

    def run(self) -> None:
        self.folder = self.folder.absolute()
        for number in _SIGNALS:
            signal.signal(number, signal.default_int_handler)
        sys.unraisablehook = self._keep_interrupt
        self._supervisor = Supervisor(self.folder, click.echo)
        with self._own_folder():
            try:
                self._start()
                while True:
                    self._attend()
                    self._reload_if_saved()
            except KeyboardInterrupt:
                pass
            except OSError:
                if problem := disks.problem(self.folder):
                    raise SetupError(f"{problem}; make room, or pass --dir") from None
                raise
            finally:
                self._stop()
        again = shlex.join(
            ["wakeline", "up", *(["--hosts", str(self.hosts)] if self.hosts else [])]
        )
        click.echo(f"\nStopped. `{again}` resumes from {self.folder}.")
        if self.hosts or self.vm_driver == "docker":
            servers = "servers" if self.hosts else "containers"
            click.echo(f"The VMs' {servers} keep running until the VMs are deleted.")

    def _keep_interrupt(self, unraisable: "sys.UnraisableHookArgs") -> None:
        """Python drops what is raised in a finalizer or a fork's hooks, even a Ctrl-C."""
        if unraisable.exc_type is KeyboardInterrupt:
            self._missed_interrupt = True
        else:
            sys.__unraisablehook__(unraisable)

    def _raise_missed_interrupt(self) -> None:
        if self._missed_interrupt:
            raise KeyboardInterrupt

    @contextmanager
    def _own_folder(self) -> Iterator[None]:
        marker = self.folder / "wakeline-stack"
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if problem := disks.problem(self.folder):
                raise SetupError(f"{problem}; make room, or pass --dir")
            if not marker.exists():
                if any(self.folder.iterdir()):
                    raise SetupError(f"{self.folder} holds other files: choose an empty --dir")
                marker.write_text(_FORMAT)
                (self.folder / ".gitignore").write_text("*\n")
            lock = marker.open()
        except OSError as error:
            raise SetupError(f"cannot use {self.folder}: {error.strerror}; pass --dir") from None
        with lock:
            if lock.read() != _FORMAT:
                raise SetupError(f"a newer Wakeline made {self.folder}: upgrade, or pass --dir")
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise SetupError(
                    f"a stack runs in {self.folder} already: stop it, or pass --dir"
                ) from None
            yield

    def _start(self) -> None:
        if self.ui_port and free_port(self.ui_port) != self.ui_port:
            raise SetupError(f"port {self.ui_port} cannot be used: choose another --ui-port")
        if self.hosts:
            vm_setup.drivers(hosts_file.read(self.hosts))  # A mistake shows before any server runs.
        controllers = loading.load(self.controllers)
        sources = SourceFiles(map(loading.folder_of, self.controllers)) if self.reload else None
        has_vms = any(map(loading.uses_hosts, controllers))
        etcd, nats = Etcd(self.folder / "etcd"), Nats(self.folder / "nats")
        api = ApiServer(self.folder / "apiserver", etcd)
        manager = ControllerManager(self.folder / "controller-manager", api)
        kubectl = binaries.locate("kubectl")
        click.echo(f"Starting etcd, kube-apiserver and NATS in {self.folder}")
        for server in (nats, etcd, api):
            self._adopt(server)
        webhooks = LocalWebhooks(self.folder, _INSTALLATION)
        where = ClusterOptions(kubeconfig=str(api.kubeconfig))
        installing.install(where, controllers, webhooks.address, drop_fields=self.drop_fields)
        self._adopt(manager)
        self.vm_driver = self._choose_driver() if has_vms and not self.hosts else "fake"
        connection = {
            "WAKELINE_KUBECONFIG": str(api.kubeconfig),
            "WAKELINE_NATS": nats.url,
            "WAKELINE_INSTALLATION": _INSTALLATION,
            "WAKELINE_STORE": f"sqlite:///{self.folder / 'store.db'}",
            "WAKELINE_VM_DRIVER": self.vm_driver,
            "WAKELINE_DEFAULT_IMAGE": self.default_image,
            "WAKELINE_FAKE_DIR": str(self.folder / "fake"),
        }
        connection |= webhooks.variables
        if self.hosts:
            connection["WAKELINE_HOSTS"] = str(self.hosts.absolute())
        page = self._serve_page(connection)
        # The folder's lock makes this the only watcher, and a restart need not wait for a Lease.
        self._run_ours("watcher", ["watch", "--leader-elect=false"], connection)
        for number in range(1, self.replicas + 1):
            self._run_ours(f"worker-{number}", ["reconcile"], connection)
        if any(map(registration.actions, controllers)):
            self._await_webhooks(webhooks.port)
        if sources:
            self._reloading = _Reloading(sources, connection, webhooks.port)
        if has_vms and not self.hosts:  # The example is a container.
            self._show_example(api.kubeconfig)
        chosen = shlex.join(map(loading.from_anywhere, self.controllers))
        theirs = {"WAKELINE_CONTROLLER": chosen, "KUBECONFIG": str(api.kubeconfig)}
        self._explain_use(connection | theirs, kubectl, page)

    def _adopt(self, child: Child, *, is_shown: bool = False) -> None:
        self._supervisor.start(child, is_shown=is_shown)
        self._raise_missed_interrupt()

    def _choose_driver(self) -> str:
        if self.vm_driver is None:
            try:
                asyncio.run(DockerDriver(timeout=3).ping())
            except ReconcileError as error:
                click.echo(f"Using the FAKE driver, so VMs run nothing: {error}")
                return "fake"
        click.echo(f"Using the {self.vm_driver or 'docker'} driver")
        return self.vm_driver or "docker"

    def _serve_page(self, connection: dict[str, str]) -> str:
        """Returns its link."""
        port, token = page_access(self.folder / "page", self.ui_port)
        given = connection | {"WAKELINE_UI_TOKEN": token}
        self._adopt(self._command("ui", ["ui", f"--ui-port={port}"], given))
        return link(port, token)

    def _run_ours(self, name: str, words: list[str], given: dict[str, str]) -> None:
        self._adopt(self._command(name, [*words, *self._chosen], given), is_shown=True)

    def _command(self, name: str, words: list[str], given: dict[str, str]) -> Child:
        log = self.folder / f"{name}.log"
        return Child(name, [*_WAKELINE, *words], log, environment=_environment(given))

    @property
    def _chosen(self) -> list[str]:
        return [f"--controller={each}" for each in self.controllers]

    def _reload_if_saved(self) -> None:
        """`install` tries the new code first. If it fails, the old workers go on."""
        if not (self._reloading and (saved := self._reloading.sources.changed())):
            return
        echo(f"Reloading, as {saved[0].name} has changed")
        for file in saved:  # Python would miss a second edit of the same size within a second.
            Path(importlib.util.cache_from_source(str(file))).unlink(missing_ok=True)
        tried = subprocess.run(
            [*_WAKELINE, "install", *self._chosen, *["--drop-fields"] * self.drop_fields],
            env=_environment(self._reloading.variables),
            capture_output=True,
            text=True,
        )
        if tried.returncode:
            echo(*tried.stderr.splitlines(), "Not reloaded: the previous code keeps running")
            return
        self._supervisor.restart_shown()
        if "installed the webhook " in tried.stdout:
            self._await_webhooks(self._reloading.webhook_port)
        click.echo("Reloaded")

    def _await_webhooks(self, port: int) -> None:
        """Until a worker listens, the API server would refuse every object."""
        while not accepts(port):
            self._attend()

    def _show_example(self, kubeconfig: Path) -> None:
        if not (applied := self.folder / "example-applied").exists():
            example.create(kubeconfig)
            applied.touch()
            click.echo(f"Applied the example VM {example.NAME}")
        shown, deadline = None, time.monotonic() + _EXAMPLE_PATIENCE
        while time.monotonic() < deadline:
            phase, reason = now = example.phase(kubeconfig)
            self._attend()
            if now != shown and phase != "gone":
                echo(f"vm/{example.NAME} is {phase}{reason and ': '}{reason}")
            if phase not in ("Creating", "Unknown"):
                return
            shown = now

    def _explain_use(self, variables: dict[str, str], kubectl: Path, page: str) -> None:
        lines = [f"export {name}={shlex.quote(value)}" for name, value in variables.items()]
        folders = dict.fromkeys([str(Path(sys.executable).parent), str(kubectl.parent)])
        missing = [each for each in folders if each not in os.get_exec_path()]
        lines += [f'export PATH={shlex.quote(each)}:"$PATH"' for each in missing]
        script = write_private(self.folder / "env", "\n".join(lines) + "\n")
        click.echo(f"\nReady. See it live at {page}\nor in another terminal:\n")
        click.echo(f"    . {shlex.quote(str(script))}\n    wakeline status\n")
        click.echo("Ctrl-C stops everything.\n")

    def _attend(self) -> None:
        self._raise_missed_interrupt()
        time.sleep(_TICK)
        self._supervisor.attend()

    def _stop(self) -> None:
        for number in _SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        self._supervisor.stop()


def _environment(given: dict[str, str]) -> dict[str, str]:
    """The user's own WAKELINE_* settings are for another cluster, and must not leak in."""
    return {k: v for k, v in os.environ.items() if not k.startswith("WAKELINE_")} | given
