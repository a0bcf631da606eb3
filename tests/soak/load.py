"""A user who never stops creating, editing, deleting and re-creating VMs and Batches."""

import random
import secrets
import threading
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import requests

from tests.soak.batches import MOST_PARTS
from tests.support.kube import Kube

VMS = [f"vm-{number}" for number in range(60)]
BATCHES = [f"batch-{number}" for number in range(20)]
TOKENS = [f"token-{number}" for number in range(10)]
PER_SECOND = 20


class Load(threading.Thread):
    def __init__(self, site, seed, marks):
        super().__init__(daemon=True)
        self._kube, self._marks = Kube(site.plane.api), marks
        self._chance, self._finish = random.Random(seed), threading.Event()
        self._installation = site.name
        self._uids, self._were_active = {}, set()
        self.vms, self.parts = site.vms, site.objects("v1", "ConfigMap")
        self.batches = site.objects("test.example.com/v1", "Batch")
        self.batches.path = self.batches.path.replace("/batchs", "/batches")
        self.pin, self.password = (f"planted-{secrets.token_hex(8)}" for _ in range(2))
        secret = {"metadata": {"name": "ledger"}, "stringData": {"password": self.password}}
        self._kube.create(site.objects("v1", "Secret").path, secret)
        self.done = Counter()

    def run(self):
        while not self._finish.wait(1 / PER_SECOND):
            name = self._chance.choice(VMS + BATCHES)
            with suppress(requests.RequestException):
                (self._act_on_vm if name in VMS else self._act_on_batch)(name)

    def finish(self):
        self._finish.set()
        self.join()

    def _act_on_vm(self, name):
        path = f"{self.vms.path}/{name}"
        found = self._kube.call("GET", path)
        if found.status_code == 404:
            if (uid := self._uids.pop(name, None)) in self._were_active:
                self._marks.seen_gone[uid] = self._marks.now()
            self._count("create", "POST", self.vms.path, self.vms.manifest(name))
        elif found.ok:
            self._uids[name] = uid = found.json()["metadata"]["uid"]
            if found.json()["status"]["phase"] == "Active":
                self._were_active.add(uid)
            if self._chance.random() < 0.3:
                self._marks.delete_asked.setdefault(uid, self._marks.now())
                self._count("delete", "DELETE", path, {"preconditions": {"uid": uid}})
            else:
                size = {"cpu": self._chance.randrange(1, 1000)}
                self._count("edit", "PATCH", path, {"spec": {"resource": size}})

    def _act_on_batch(self, name):
        path, chance = f"{self.batches.path}/{name}", self._chance
        due = datetime.now(UTC) + timedelta(seconds=chance.uniform(0, 4))
        spec = {"value": chance.randrange(10**6), "parts": chance.randint(0, MOST_PARTS)}
        spec |= {"due": due.isoformat(), "pin": self.pin}
        found, luck = self._kube.call("GET", path), chance.random()
        if found.status_code == 404:
            self._count("create", "POST", self.batches.path, self.batches.manifest(name, **spec))
        elif found.ok and luck < 0.15:
            self._count("delete", "DELETE", path)
        elif found.ok and luck < 0.4:
            part = f"{self.parts.path}/{found.json()['metadata']['uid']}-0"
            spoil = ("DELETE", part) if luck < 0.3 else ("PATCH", part, {"data": {"value": "?"}})
            self._count("spoil a child", *spoil)
        elif found.ok and luck < 0.7:
            self._hand_a_token_to(found.json()["metadata"])
        elif found.ok:
            self._count("edit", "PATCH", path, {"spec": spec})

    def _hand_a_token_to(self, names):
        owner = {"apiVersion": "test.example.com/v1", "kind": "Batch", "controller": True}
        owner |= {"name": names["name"], "uid": names["uid"]}
        metadata = {"name": (name := self._chance.choice(TOKENS)), "ownerReferences": [owner]}
        token = {"metadata": metadata | {"labels": {"wakeline/installation": self._installation}}}
        if self._kube.call("GET", f"{self.parts.path}/{name}").status_code == 404:
            self._kube.call("POST", self.parts.path, token)
        else:
            self._count("give a child another owner", "PATCH", f"{self.parts.path}/{name}", token)

    def _count(self, action, *request):
        self.done[action] += self._kube.call(*request).ok
