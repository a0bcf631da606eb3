"""`wakeline`, killed after the first step that it has not been killed after before.

A step is a call that changes something on a libvirt host, in the backup store or on the API
server. While the file that STEPS names exists, it lists those that have had their kill.
"""

import os
import re
import signal
import threading
import traceback
from pathlib import Path

import libvirt

from wakeline.cli.main import main
from wakeline.controllers.vm.backups.buckets import Folder
from wakeline.kube.cluster import Cluster

STEPS = Path(os.environ["STEPS"])
EFFECTS = {
    libvirt.virConnect: ["defineXML"],
    libvirt.virDomain: [
        *("create", "shutdown", "destroy", "resume", "undefineFlags", "abortJob"),
        *("migrateToURI3", "fsFreeze", "fsThaw", "backupBegin"),
    ],
    libvirt.virStoragePool: ["createXML", "createXMLFrom"],
    libvirt.virStorageVol: ["delete", "upload", "resize"],
    libvirt.virStream: ["send"],
    Folder: ["put", "delete"],
}
OURS = "drivers/libvirt/|vm/backups/"
PROGRESS = ("phase", "migration", "leftoversOn", "ownerReferences")


def die_once(step):
    if STEPS.exists() and step not in STEPS.read_text().splitlines():
        with STEPS.open("a") as steps:
            steps.write(step + "\n")
        os.kill(os.getpid(), signal.SIGKILL)


def on_a_host(method):
    def call(*arguments, **keywords):
        frames = (x for x in traceback.extract_stack() if re.search(OURS, x.filename))
        places = [f"{x.name}:{x.lineno}" for x in frames if x.name not in ("_call", "<lambda>")]
        step = f"{method.__name__} in {' '.join(places)}"
        if method.__name__ == "migrateToURI3":  # It returns only when the guest has moved.
            threading.Timer(1, die_once, [f"during {step}"]).start()
        result = method(*arguments, **keywords)
        die_once(step)
        return result

    return call


def on_the_api_server(method):
    async def call(self, resource, *arguments, **keywords):
        result = await method(self, resource, *arguments, **keywords)
        patch = keywords.get("patch") or arguments[-1]
        written = patch.get("metadata", {}) | patch.get("status", {})
        if news := {key: _gist(written[key]) for key in PROGRESS if key in written}:
            die_once(f"write to {re.split(r'[/.]', resource)[-1]}: {news}")
        return result

    return call


def _gist(value):
    if isinstance(value, dict):
        return value.get("step")
    return bool(value) if isinstance(value, list) else value


for holder, names in EFFECTS.items():
    for name in names:
        setattr(holder, name, on_a_host(getattr(holder, name)))
for name in ("patch", "patch_subresource"):
    setattr(Cluster, name, on_the_api_server(getattr(Cluster, name)))
main(prog_name="wakeline")
