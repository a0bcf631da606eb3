"""A site with libvirt hosts, and what a user does to the VMs there."""

import itertools

import yaml

from tests.support.waiting import until

GROUP = "cloudnative.tw/v1alpha1"
SLOW = 600
"""A boot under emulation can take minutes."""


class Lab:
    def __init__(self, site, entries, **more):
        """`entries` are the hosts file's hosts, and `more` is the rest of that file."""
        self.site, self.file = site, site.folder / "hosts.yaml"
        self.configuration = {"hosts": entries, **more}
        self.snapshots = site.objects(GROUP, "VirtualMachineSnapshot")
        self.restores = site.objects(GROUP, "VirtualMachineRestore")
        self.migrations = site.objects(GROUP, "VirtualMachineMigration")
        self.backups = site.objects(GROUP, "VirtualMachineBackup")
        self.disks = site.objects(GROUP, "VirtualMachineDisk")
        self._numbers = itertools.count(1)
        site.environment |= {"WAKELINE_HOSTS": str(self.file), "WAKELINE_NAMESPACE": site.name}
        self.save()

    def save(self):
        (new := self.file.with_suffix(".new")).write_text(yaml.safe_dump(self.configuration))
        new.rename(self.file)

    def set(self, host, **fields):
        self.configuration["hosts"][host] |= fields
        self.save()

    def ask(self, objects, vm, **spec):
        """Returns the request's name."""
        return objects.create(f"{vm}-{next(self._numbers)}", vmName=vm, **spec)["metadata"]["name"]

    def ended(self, objects, name):
        """Its status, or `None` while it is open."""
        status = objects.get(name).get("status", {})
        return status if status.get("phase") in ("Succeeded", "Failed") else None

    def outcome(self, objects, name):
        return until(lambda: self.ended(objects, name), within=SLOW)

    def succeeds(self, objects, vm, **spec):
        status = self.outcome(objects, name := self.ask(objects, vm, **spec))
        assert status["phase"] == "Succeeded", status
        return name

    def fails(self, objects, vm, **spec):
        """Returns why."""
        status = self.outcome(objects, self.ask(objects, vm, **spec))
        assert status["phase"] == "Failed", status
        return status["reason"]

    def if_settled(self, vm):
        """The VM, if it is Active and nothing is under way."""
        found = self.site.vms.get(vm)
        status = found.get("status", {})
        assert status.get("phase") != "Failed", status
        is_current = status.get("observedGeneration") == found["metadata"]["generation"]
        is_busy = "migration" in status or "leftoversOn" in status
        return is_current and status["phase"] == "Active" and not is_busy and found

    def settled(self, vm):
        return until(lambda: self.if_settled(vm), within=SLOW)
