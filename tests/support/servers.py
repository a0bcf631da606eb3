"""The real servers that `wakeline up` does not run, and a control plane as one thing."""

import io
import json
import os
import secrets
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
import textwrap
from contextlib import aclosing, suppress
from pathlib import Path

import docker
import psycopg
import requests

from tests.support.kube import Kube
from tests.support.versions import nats_program
from wakeline.errors import SetupError
from wakeline.kube import config
from wakeline.kube.cluster import Cluster
from wakeline.localstack import binaries, certificates, servers
from wakeline.localstack.child import Child
from wakeline.localstack.ports import free_port
from wakeline.localstack.servers import ApiServer, Etcd, accepts
from wakeline.runtime import installing, loading
from wakeline.runtime.options import ClusterOptions

CHORES = str(Path(__file__).with_name("chores.py"))
IDLE = ["sh", "-c", "trap 'exit 0' TERM; while true; do sleep 1 & wait; done"]
POLICY_FLAGS = [
    "--feature-gates=MutatingAdmissionPolicy=true",
    "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
]
"""What an API server of 1.34 needs for `--finalizer-policy`."""


class ControlPlane:
    def __init__(self, folder, flags=()):
        self.folder = folder
        self.etcd = Etcd(folder / "etcd")
        self.api = ApiServer(folder / "apiserver", self.etcd, flags)
        self.kube = Kube(self.api)

    def start(self):
        self.etcd.start()
        self.api.start()

    def install(self):
        where = ClusterOptions(kubeconfig=str(self.api.kubeconfig))
        installing.install(where, loading.load(["vm", CHORES]))

    def connect(self):
        """The product's own client, for `async with`."""
        return aclosing(Cluster(config.find(str(self.api.kubeconfig))))

    def kill(self):
        self.api.kill()
        self.etcd.kill()

    def compact(self):
        """Forget every past revision, as the API server has etcd do every five minutes."""
        version = self.kube.get("/api/v1/namespaces")["metadata"]["resourceVersion"]
        certificate, key = map(str, self.etcd.keys)
        requests.post(
            f"{self.etcd.url}/v3/kv/compaction",
            json={"revision": version, "physical": True},
            cert=(certificate, key),
            verify=certificate,
        ).raise_for_status()


class Nats(servers.Nats):
    def __init__(self, folder, settings=None, version=None):
        super().__init__(folder, settings, nats_program(version))


def nats_cluster(folder, size=3, version=None, reroute=None):
    """Servers that share their clients' password, and reach each other with another.

    `reroute(source, target, port)` gives the port at which one of them reaches another.
    """
    ports, secret = [free_port() for _ in range(size)], secrets.token_hex(8)
    password, members = secrets.token_hex(24), []
    for number, port in enumerate(ports):
        home = folder / f"nats-{number}"
        home.mkdir(parents=True)
        (home / "secret").write_text(password)
        cluster = {
            "name": "test",
            "listen": f"127.0.0.1:{port}",
            "authorization": {"user": "route", "password": secret},
            "routes": [
                f"nats://route:{secret}@127.0.0.1:{reroute(number, n, each) if reroute else each}"
                for n, each in enumerate(ports)
                if each != port
            ],
        }
        if reroute:  # Nothing listens there, so what they hear of each other opens no other way.
            cluster["advertise"] = f"127.0.0.1:{free_port()}"
        members.append(Nats(home, {"server_name": f"n{number}", "cluster": cluster}, version))
    return members


class Postgres(Child):
    def __init__(self, standby_of=None):
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/postgres"))
        program = debian[-1] if debian else binaries.locate("postgres", "postgresql")
        self.programs = programs = program.parent
        self.folder = Path(tempfile.mkdtemp(prefix="wakeline-postgres-"))
        self.port, self.password, self.data = (
            free_port(),
            secrets.token_hex(12),
            self.folder / "data",
        )
        (self.folder / "password").write_text(self.password)
        user = []
        if os.geteuid() == 0:  # Postgres refuses to run as root.
            shutil.chown(self.folder, "nobody")
            user = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
            user += ["--pdeathsig=keep"]
        self.as_user = user
        init = [programs / "initdb", "--no-sync", "-U", "wakeline", "-A", "scram-sha-256"]
        init += ["-E", "UTF8", "--locale=C", "--pwfile", self.folder / "password", self.data]
        if standby_of:
            self.password = standby_of.password
            init = [programs / "pg_basebackup", "--no-sync", "--checkpoint=fast", "-R"]
            init += ["-d", standby_of.url(), "-D", self.data]
        subprocess.run([*user, *init], check=True, capture_output=True, cwd=self.folder)
        command = [*user, programs / "postgres", "-D", self.data, "-p", self.port]
        command += ["-h", "127.0.0.1", "-k", self.folder]
        super().__init__("postgres", command, self.folder / "log", is_ready=self._answers)

    def url(self, database="postgres"):
        return f"postgresql://wakeline:{self.password}@127.0.0.1:{self.port}/{database}"

    def execute(self, statement, database="postgres"):
        with psycopg.connect(self.url(database), autocommit=True) as connection:
            while True:
                # Tests drop and empty tables under live workers, who lock them in another order.
                # Postgres then rolls one side back, which may be this one.
                with suppress(psycopg.errors.DeadlockDetected):
                    cursor = connection.execute(statement)
                    return cursor.fetchall() if cursor.description else None

    def new_database(self):
        self.execute(f"CREATE DATABASE {(name := f'test_{secrets.token_hex(4)}')}")
        return self.url(name)

    def send(self, number):
        """To every process: each connection has its own."""
        if self.exit_code is None:
            super().send(signal.SIGSTOP if number == signal.SIGKILL else number)
            for child in Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text().split():
                with suppress(ProcessLookupError):
                    os.kill(int(child), number)

    def kill(self):
        self.send(signal.SIGKILL)
        super().kill()

    def start(self, within=90):
        for attempts_left in range(20, -1, -1):  # It refuses while old processes are still dying.
            try:
                return super().start(within)
            except SetupError:
                if not attempts_left:
                    raise
        return None

    def shut_down(self):
        """As `pg_ctl stop --mode=fast`."""
        super().send(signal.SIGINT)
        self.wait(30)

    def discard(self):
        if self.exit_code is None:
            super().send(signal.SIGCONT)
            super().send(signal.SIGQUIT)
            self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _answers(self):
        try:
            return bool(self.execute("SELECT 1"))
        except psycopg.OperationalError:
            return False


class PgBouncer(Child):
    """In transaction mode, with fewer sessions than it has clients."""

    def __init__(self, postgres):
        if not (
            program := shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")
        ):
            raise SetupError("pgbouncer is not installed")
        self.port, folder = free_port(), postgres.folder
        (folder / "users").write_text(f'"wakeline" "{postgres.password}"\n')
        settings = f"""
            [databases]
            * = host=127.0.0.1 port={postgres.port}
            [pgbouncer]
            listen_addr = 127.0.0.1
            listen_port = {self.port}
            unix_socket_dir =
            auth_type = scram-sha-256
            auth_file = {folder}/users
            pool_mode = transaction
            default_pool_size = 2
            server_round_robin = 1
        """
        (folder / "pgbouncer.ini").write_text(textwrap.dedent(settings))
        command = [*postgres.as_user, program, folder / "pgbouncer.ini"]
        log = folder / "pgbouncer.log"
        super().__init__("pgbouncer", command, log, is_ready=lambda: accepts(self.port))


class Dockerd(Child):
    """An engine in its own network namespace. `nginx:stable` there is a stand-in, on busybox."""

    def __init__(self, programs=None):
        """`programs` is a folder with another version's."""
        if os.geteuid() != 0:
            raise SetupError("a private container engine needs root")
        self._path = os.pathsep.join(map(str, filter(None, [programs, os.environ["PATH"]])))
        for program in (self._program, "runc", "busybox", "unshare", "ip"):
            if not shutil.which(program, path=self._path):
                raise SetupError(f"{program} is not installed")
        self.folder = Path(tempfile.mkdtemp(prefix="wl-"))  # Short: a socket's path has a limit.
        self.socket, self._cgroup = self.folder / "sock", f"wakeline-test-{self.folder.name}"
        self.url = f"unix://{self.socket}"
        self.environment = {"DOCKER_HOST": self.url}
        self.environment["DOCKER_CONFIG"] = str(self.folder / "config")
        self.client = docker.APIClient(f"unix://{self.socket}", version="1.41")
        command, variables = self._prepare()
        variables["PATH"] = self._path  # No proxy, so no way to any registry.
        log = self.folder / "log"
        super().__init__(self._program, command, log, environment=variables, is_ready=self._answers)

    _program = "dockerd"
    _network = None

    def _prepare(self):
        (self.folder / "daemon.json").write_text(self._configuration())
        command = ["unshare", "--net", "sh", "-c", 'ip link set lo up; exec dockerd "$@"', "-"]
        command += ["--config-file", self.folder / "daemon.json", "-H", f"unix://{self.socket}"]
        command += ["--data-root", self.folder / "data", "--exec-root", self.folder / "exec"]
        command += ["--pidfile", self.folder / "pid", "--dns", "127.0.0.1"]
        command += ["--exec-opt", "native.cgroupdriver=cgroupfs", "--cgroup-parent", self._cgroup]
        return command, {}

    def start(self, within=90):
        super().start(within)
        # Held from now on: later, the engine's main thread may be left in a container's network.
        self._network = Path(f"/proc/{self.pid}/ns/net").open("rb")  # noqa: SIM115
        self.add_image("nginx:stable")

    def add_image(self, name):
        repository, _, tag = name.rpartition(":")
        changes = [f"CMD {json.dumps(IDLE)}", "ENV PATH=/bin"]
        self.client.import_image_from_data(busybox_layer(), repository, tag, changes)

    def containers(self, installation):
        labelled = {"label": f"wakeline.installation={installation}"}
        return self.client.containers(all=True, filters=labelled)

    def registry_port(self):
        """One at which the engine takes plain HTTP, within its own network."""
        return free_port()

    def inside(self, *command):
        """A command that sees the engine's network."""
        network = f"/proc/{os.getpid()}/fd/{self._network.fileno()}"
        return ["nsenter", f"--net={network}", *map(str, command)]

    def discard(self):
        with suppress(Exception):
            for container in self.client.containers(all=True):
                self.client.remove_container(container, force=True)
        self.stop(30)
        if self._network:
            self._network.close()
        subprocess.run(["umount", self.folder / "exec/netns/default"], capture_output=True)
        shutil.rmtree(self.folder, ignore_errors=True)
        for pattern in (self._cgroup, f"*/{self._cgroup}"):
            for cgroup in Path("/sys/fs/cgroup").glob(pattern):
                with suppress(OSError):
                    cgroup.rmdir()

    def _configuration(self):
        """Before version 23, the engine would write a key into /etc/docker."""
        version = subprocess.getoutput(f"{shutil.which('dockerd', path=self._path)} --version")
        old = int(version.split()[2].split(".")[0]) < 23
        return f'{{"deprecated-key-path": "{self.folder}/key.json"}}' if old else "{}"

    def _answers(self):
        try:
            return self.client.ping()
        except requests.RequestException:
            return False


class Podman(Dockerd):
    """Its Docker-compatible service. It has its own mounts too, for what it keeps in /run."""

    _program = "podman"

    def __init__(self):
        self._home = binaries.fetched("podman", "podman").parents[1]
        super().__init__(self._home / "bin")

    def registry_port(self):
        return 5000  # Unlike Docker, it does not trust all of loopback.

    def _prepare(self):
        settings = f"""
            [containers]
            default_ulimits = []
            [engine]
            cgroup_manager = "cgroupfs"
            events_logger = "file"
            runtime = "{shutil.which("runc")}"
            conmon_path = ["{self._home}/bin/conmon"]
            helper_binaries_dir = ["{self._home}/lib/podman"]
            retry = 0
            [network]
            network_config_dir = "{self.folder}/networks"
            firewall_driver = "iptables"
        """
        (self.folder / "containers.conf").write_text(settings)
        (own := self.folder / ".config/containers").mkdir(parents=True)
        (own / "registries.conf").write_text(
            f'[[registry]]\nlocation = "127.0.0.1:{self.registry_port()}"\ninsecure = true\n'
        )
        shutil.copy(self._home / "etc/containers/policy.json", own)
        private = (
            "for each in /run /dev/shm /var/lib /var/cache; do mount -t tmpfs none $each; done"
        )
        script = f'ip link set lo up; {private}; exec podman "$@"'
        command = ["unshare", "--net", "--mount", "sh", "-c", script, "-"]
        command += ["--root", self.folder / "data", "system", "service", "--time=0", self.url]
        return command, {
            "HOME": str(self.folder),
            "CONTAINERS_CONF": str(self.folder / "containers.conf"),
        }


class TlsDockerd(Dockerd):
    """Also at `tls_url`, for a client with the files in `cert_path`."""

    # Opens the port before the engine leaves for its own network, and hands it on as systemd does.
    _HAND_OVER = textwrap.dedent("""
        import os, socket, sys
        listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
        os.set_inheritable(os.dup2(listener.fileno(), 3), True)
        os.environ.update(LISTEN_FDS="1", LISTEN_PID=str(os.getpid()))
        os.execvp(sys.argv[2], sys.argv[2:])
    """)

    def __init__(self, hosts=()):
        super().__init__()
        port, keys = free_port(), certificates.ensure(self.folder, "engine", hosts)
        self.tls_url, self.keys = f"tcp://127.0.0.1:{port}", keys
        self.cert_path = docker_certificates(self.folder / "client", keys, keys)
        self.command = [sys.executable, "-c", self._HAND_OVER, str(port), *self.command]
        self.command += ["-H", "fd://", "--tlsverify", f"--tlscacert={keys.certificate}"]
        self.command += [f"--tlscert={keys.certificate}", f"--tlskey={keys.key}"]


def docker_certificates(folder, authority, client):
    folder.mkdir()
    files = {"ca": authority.certificate, "cert": client.certificate, "key": client.key}
    for name, source in files.items():
        shutil.copy(source, folder / f"{name}.pem")
    return str(folder)


def busybox_layer():
    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w", dereference=True) as archive:
        archive.add(shutil.which("busybox"), "bin/busybox")
        for applet in ("sh", "sleep", "false"):
            link = tarfile.TarInfo(f"bin/{applet}")
            link.type, link.linkname = tarfile.SYMTYPE, "busybox"
            archive.addfile(link)
    return layer.getvalue()
