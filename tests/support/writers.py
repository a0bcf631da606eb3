"""The small guest with a data disk, under a writer that says each record once it is synced."""

import re

from tests.support.lab import SLOW
from tests.support.waiting import until

SPEC = {
    "image": "base.img",
    "resource": {"cpu": 1, "memory": "128Mi"},
    "disk": "64Mi",
    "cloudInit": {"secretName": "writer"},
    "disks": [{"name": "data", "diskName": "web-data"}],
}


def give_its_secret(site):
    secret = {"metadata": {"name": "writer"}, "stringData": {"userData": "writer"}}
    site.kube.create(site.objects("v1", "Secret").path, secret)


def create(lab, **spec):
    give_its_secret(lab.site)
    lab.disks.create("web-data", size="32Mi")
    return lab.site.vms.create("web", **SPEC | spec)


def log(lab, hosts, name="web"):
    """Of its server, whichever UID that was made under."""
    vm = lab.site.vms.get(name)
    status = vm.get("status", {})
    made_under = {"metadata": status.get("origin", vm["metadata"])}
    return hosts[status["host"]].serial_log(made_under) if "host" in status else ""


def synced(lab, hosts, name="web"):
    """Waits for a record after those that it has already said, and returns its number."""
    seen = len(log(lab, hosts, name))
    found = until(lambda: re.findall(r"synced (\d+)\s", log(lab, hosts, name)[seen:]), within=SLOW)
    return int(found[-1])


def found_at_boot(lab, hosts, name="web"):
    """How many records in a row each disk had when it last booted."""
    lab.settled(name)
    synced(lab, hosts, name)
    return [int(each) for each in re.findall(r"has (\d+) records", log(lab, hosts, name))[-2:]]


def power_off(site, hosts):
    site.close()
    for domain in (each for host in hosts.values() for each in host.link.listAllDomains()):
        if site.name in domain.name() and domain.isActive():
            domain.destroy()
