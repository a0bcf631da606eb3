"""One installation in its own namespace, run and observed from outside as a user would."""

import asyncio
import json
import os
import re
import secrets
import sys
from contextlib import suppress

import msgpack
import nats
import requests
import sqlalchemy
from prometheus_client.parser import text_string_to_metric_families

from tests.support import forking
from tests.support.waiting import until
from wakeline.localstack.child import Child
from wakeline.localstack.ports import free_port
from wakeline.localstack.servers import kubeconfig

WAKELINE = [sys.executable, "-P", "-m", "wakeline.cli"]
WATCHED_KINDS = 6
"""VMs, and their disks, snapshots, backups, restores and migrations."""
FINALIZER = "finalizer.cloudnative.tw"


def bare_environment(folder):
    """Nothing ambient: no kubeconfig, no Docker socket, no state of the user's."""
    return {
        "PATH": os.environ["PATH"],
        "HOME": str(folder),
        "DOCKER_HOST": f"unix://{folder}/no-docker",
    }


class Process(Child):
    def __init__(self, name, program, words, folder, environment):
        self.port = free_port()
        self._program, self._words = program, [*words, f"--listen={self.port}"]
        command = [*(program or WAKELINE), *self._words]
        super().__init__(name, command, folder / f"{name}.log", environment=environment)

    def launch(self):
        if self._program:
            super().launch()
        else:
            self.log.touch()
            self._process = forking.Forked(self._words, self._environment, self.log, self.log)

    def upgrade(self):
        """From its next launch on, it is today's Wakeline."""
        self._program = None

    @property
    def output(self):
        return self.log.read_text()

    @property
    def failed_reconciles(self):
        """Other warnings can be of a machine that is too busy."""
        return re.findall(r"WARNING .*outcome=.*", self.output)

    def says(self, text):
        until(lambda: text in self.output)

    def probe(self, path):
        """The status and the text, or 0 if there is no answer."""
        with suppress(requests.RequestException), requests.Session() as session:
            session.trust_env = False
            response = session.get(f"http://127.0.0.1:{self.port}{path}", timeout=5)
            return response.status_code, response.text
        return 0, ""

    def ready(self):
        until(lambda: self.probe("/readyz")[0] == 200)
        return self

    def not_ready_because(self, *words):
        until(lambda: (r := self.probe("/readyz"))[0] == 503 and all(w in r[1] for w in words))

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.probe("/metrics")[1])
        samples = (sample for family in families for sample in family.samples)
        return sum(
            s.value for s in samples if s.name == name and labels.items() <= s.labels.items()
        )

    @property
    def partitions(self):
        return self.metric("wakeline_partitions_held")


class Objects:
    """The objects of one kind in one namespace."""

    def __init__(self, kube, api_version, kind, namespace, defaults):
        self._kube, self._defaults = kube, defaults
        self._head = {"apiVersion": api_version, "kind": kind}
        root = "apis" if "/" in api_version else "api"
        self.path = f"/{root}/{api_version}/namespaces/{namespace}/{kind.lower()}s"

    def manifest(self, name, metadata=None, **spec):
        metadata = {"name": name, **(metadata or {})}
        return self._head | {"metadata": metadata, "spec": self._defaults | spec}

    def create(self, name, metadata=None, **spec):
        return self._kube.create(self.path, self.manifest(name, metadata, **spec))

    def get(self, name):
        return self._kube.get(f"{self.path}/{name}")

    def all(self):
        return self._kube.get(self.path)["items"]

    def status(self, name):
        return self.get(name)["status"]

    def edit(self, name, metadata=None, **spec):
        return self._kube.patch(f"{self.path}/{name}", {"metadata": metadata or {}, "spec": spec})

    def delete(self, name):
        self._kube.delete(f"{self.path}/{name}")

    def reaches(self, name, **wanted):
        """Wait until the status is of the current generation, and has these values."""

        def reached():
            found = self.get(name)
            current = {"observedGeneration": found["metadata"]["generation"]}
            return (wanted | current).items() <= found["status"].items() and found

        return until(reached)

    def condition(self, name, type="Ready"):
        listed = self.get(name).get("status", {}).get("conditions", ())
        return next((each for each in listed if each["type"] == type), {})

    def says(self, name, reason, type="Ready"):
        """Wait for a condition with this reason, and return its message."""
        return until(lambda: (c := self.condition(name, type)).get("reason") == reason and c)[
            "message"
        ]

    def active(self, name):
        return self.reaches(name, phase="Active")

    def gone(self, name):
        until(lambda: self.get(name) is None)


class Site:
    def __init__(self, folder, plane, nats_url, program=WAKELINE):
        """Without a program, its processes are forked, which spares them their imports."""
        self.folder, self.plane, self.kube, self.nats_url = folder, plane, plane.kube, nats_url
        self.name = f"t{secrets.token_hex(4)}"
        self.store_url = f"sqlite:///{folder / 'store.db'}"
        self.program, self.processes = program, []
        self.environment = {}
        self.expects_traceback = False
        self.vms = self.vms_in(self.name)
        self.chores = self.chores_in(self.name)

    def vms_in(self, namespace):
        self.kube.call("POST", "/api/v1/namespaces", {"metadata": {"name": namespace}})
        size = {"resource": {"cpu": 1, "memory": "64Mi"}}
        return Objects(self.kube, "cloudnative.tw/v1alpha1", "VirtualMachine", namespace, size)

    def chores_in(self, namespace):
        self.kube.call("POST", "/api/v1/namespaces", {"metadata": {"name": namespace}})
        return Objects(self.kube, "test.example.com/v1", "Chore", namespace, {})

    def objects(self, api_version, kind, **defaults):
        return Objects(self.kube, api_version, kind, self.name, defaults)

    def start(self, *words, **environment):
        defaults = {
            "WAKELINE_KUBECONFIG": self.plane.api.kubeconfig,
            "WAKELINE_NATS": self.nats_url,
            "WAKELINE_STORE": self.store_url,
            "WAKELINE_INSTALLATION": self.name,
            "WAKELINE_NAMESPACE": self.name,
            "WAKELINE_LOG_MAX_BYTES": "64Mi",
            "WAKELINE_JOURNAL_MAX_BYTES": "16Mi",
            "WAKELINE_LEADER_ELECT": "false",
            "WAKELINE_VM_DRIVER": "fake",
            "WAKELINE_FAKE_DIR": self.folder / "fake",
            "WAKELINE_FAKE_RECORD": self.folder / "calls.jsonl",
            "CHORE_DIARY": self.folder / "diary.jsonl",
        }
        given = bare_environment(self.folder) | defaults | self.environment | environment
        variables = {name: str(value) for name, value in given.items() if value is not None}
        name = f"{words[0]}-{len(self.processes)}"
        process = Process(name, self.program, words, self.folder, variables)
        self.processes.append(process)
        process.launch()
        return process

    @property
    def command_environment(self):
        given = {name: value for name, value in self.environment.items() if value}
        given |= {"WAKELINE_NATS": self.nats_url, "WAKELINE_INSTALLATION": self.name}
        given["KUBECONFIG"] = str(self.plane.api.kubeconfig)
        return bare_environment(self.folder) | given

    def outcome(self, *words):
        """Run a command that ends by itself."""
        done = forking.run(words, self.command_environment)
        assert "Traceback" not in done.stderr, done
        return done

    def command(self, *words, check=True):
        """Returns stdout, or with `check=False` stderr."""
        done = self.outcome(*words)
        assert not (check and done.returncode), done
        return done.stderr if check is False else done.stdout

    def status(self):
        return json.loads(self.outcome("status", "-ojson").stdout)

    def stuck(self, state=None):
        listed = self.status()["stuck"]
        return {each["name"]: each for each in listed if state in (None, each["state"])}

    def has_problem(self, *words):
        return any(all(word in each for word in words) for each in self.status()["problems"])

    def exported(self, *filters):
        lines = self.command("log", "export", "-", *filters).splitlines()
        return [json.loads(line) for line in lines[1:-1]]

    def replays_clean(self):
        """Stops the processes, and replays all that they have recorded."""
        for process in self.processes:
            process.stop()
        self.command("log", "export", log := self.folder / "log.jsonl")
        summary = self.command("replay", log).strip()
        assert re.fullmatch(r"[1-9]\d* same(, \d+ (gaps|skipped))*", summary), summary

    def kubeconfig(self, server=None, user=None, **cluster):
        """The flag for another way in: through a proxy, or as another user."""
        api, file = self.plane.api, self.folder / f"kubeconfig-{secrets.token_hex(2)}"
        user = user or {"token": api.token}
        file.write_text(kubeconfig(server or api.url, api.keys.certificate, user, **cluster))
        return f"--kubeconfig={file}"

    def servers(self):
        found = []
        for file in (self.folder / "fake").glob("*.json"):
            with suppress(FileNotFoundError):
                found.append(json.loads(file.read_text()))
                if file.with_suffix(".forgotten").exists():
                    found[-1]["state"] = "stopped"
        return found

    def calls(self, call, edge="begin"):
        return [
            c
            for c in json_lines(self.folder / "calls.jsonl")
            if (c["call"], c["edge"]) == (call, edge)
        ]

    def diary(self, name=None, edge=None):
        lines = json_lines(self.folder / "diary.jsonl")
        return [e for e in lines if name in (None, e["name"]) and edge in (None, e["edge"])]

    def rows(self, table="objects"):
        url = self.store_url.replace("postgresql:", "postgresql+psycopg:")
        engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
        with suppress(sqlalchemy.exc.DBAPIError), engine.connect() as connection:
            found = connection.exec_driver_sql(f"SELECT * FROM wakeline_{table}")
            return [dict(row) for row in found.mappings() if not _is_of_the_clean_up(row)]
        return []

    def jetstream(self, work):
        async def try_the_next(_error):
            """A soak leaves some servers paused, and the client's own callback prints each."""

        async def run():
            servers = self.nats_url.split(",")
            client = await nats.connect(servers, allow_reconnect=False, error_cb=try_the_next)
            try:
                return await work(client.jetstream(), f"{self.name}_events")
            finally:
                await client.close()

        return asyncio.run(run())

    def records(self):
        """The whole log, read one message at a time."""

        async def read(jetstream, stream):
            found = []
            with suppress(nats.js.errors.NotFoundError):
                state = (await jetstream.stream_info(stream)).state
                for sequence in range(state.first_seq or 1, state.last_seq + 1):
                    with suppress(nats.js.errors.NotFoundError):
                        message = await jetstream.get_msg(stream, sequence)
                        found.append(msgpack.unpackb(message.data))
            return found

        return self.jetstream(read)

    def history(self, name=None):
        return [r for r in self.records() if "type" in r and name in (None, r["name"])]

    def changes(self):
        return [(event["type"], event["name"]) for event in self.history()]

    def gaps(self):
        """Those of VMs. Each of the kinds that are watched beside them has its own."""
        records = (each for each in self.records() if each.get("record") == "gap")
        return [each["what"] for each in records if "of virtualmachines." in each["what"]]

    def checkpoint(self):
        return next((r["version"] for r in reversed(self.records()) if "scope" in r), None)

    def notices(self):
        return self.kube.get(f"/api/v1/namespaces/{self.name}/events")["items"]

    def close(self):
        for process in self.processes:
            process.kill()

    def check_logs(self):
        secret_words = [self.plane.api.token, self.nats_url.split("@")[0].rpartition(":")[2]]
        for process in self.processes:
            assert not any(word in process.output for word in secret_words)
            assert self.expects_traceback or "Traceback" not in process.output, process.output


def json_lines(file):
    text = file.read_text() if file.exists() else ""
    return [json.loads(line) for line in text.split("\n")[:-1]]


def _is_of_the_clean_up(row):
    """That hourly task always has one, which says only when it is next due."""
    return row.get("uid", "").endswith("/clean_up")
