"""A user who never stops creating, editing, deleting and re-creating VMs."""

import random
import threading
import time
from collections import Counter
from contextlib import suppress

import requests

from tests.support.kube import Kube

NAMES = [f"vm-{number}" for number in range(60)]
PER_SECOND = 20


class Load(threading.Thread):
    def __init__(self, site, seed):
        super().__init__(daemon=True)
        self._vms, self._kube = site.vms, Kube(site.plane.api)
        self._chance, self._finish = random.Random(seed), threading.Event()
        self._uids, self._were_active = {}, set()
        self.done = Counter()
        self.delete_asked = {}
        """When the deletion of each UID was first asked for."""
        self.seen_gone = {}
        """When each UID that had been Active was first found to be gone."""

    def run(self):
        while not self._finish.wait(1 / PER_SECOND):
            with suppress(requests.RequestException):
                self._act(self._chance.choice(NAMES))

    def finish(self):
        self._finish.set()
        self.join()

    def _act(self, name):
        path = f"{self._vms.path}/{name}"
        found = self._kube.call("GET", path)
        if found.status_code == 404:
            if (uid := self._uids.pop(name, None)) in self._were_active:
                self.seen_gone[uid] = time.time()
            self._count("create", "POST", self._vms.path, self._vms.manifest(name))
        elif found.ok:
            self._uids[name] = uid = found.json()["metadata"]["uid"]
            if found.json()["status"]["phase"] == "Active":
                self._were_active.add(uid)
            if self._chance.random() < 0.3:
                self.delete_asked.setdefault(uid, time.time())
                self._count("delete", "DELETE", path, {"preconditions": {"uid": uid}})
            else:
                size = {"cpu": self._chance.randrange(1, 1000)}
                self._count("edit", "PATCH", path, {"spec": {"resource": size}})

    def _count(self, action, *request):
        self.done[action] += self._kube.call(*request).ok
