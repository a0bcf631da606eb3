"""Images of the hosts file's catalogue, fetched into a real libvirt pool."""

import pytest

from tests.support.lab import Lab
from tests.support.waiting import until

SMALL = {"image": "small", "resource": {"cpu": 1, "memory": "128Mi"}}


def lab_with(site, libvirtd, **entry):
    host = {"driver": "libvirt", "options": libvirtd.options(stop_grace=1)}
    return Lab(site, {"lab": host}, images={"small": entry})


def fetched(libvirtd, mirror):
    return list(libvirtd.pool.glob(f"wl-image-{mirror.entry['checksum'][:32]}*"))


@pytest.mark.parametrize("takes_ranges", [True, False])
@pytest.mark.thorough
def test_a_fetch_goes_on_after_a_crash_and_serves_every_vm(site, libvirtd, mirror, takes_ranges):
    lab = lab_with(site, libvirtd, **mirror.entry)
    mirror.takes_ranges, mirror.holds_at = takes_ranges, 4 * 2**20
    worker = site.start("run")
    vms = [site.vms.create(name, **SMALL, runPolicy="Stopped") for name in ("first", "second")]
    site.vms.reaches("first", phase="Creating", reason="pulling small: 50% of 8 MiB")
    worker.kill()
    assert not [each for each in libvirtd.link.listAllDomains() if site.name in each.name()]

    mirror.released.set()
    site.start("run")
    for name in ("first", "second"):
        site.vms.reaches(name, phase="Stopped")
    assert mirror.asked_from == [0, 4 * 2**20]
    assert min(fetched(libvirtd, mirror)).read_bytes() == mirror.file.read_bytes()
    site.vms.edit("first", runPolicy="Always")
    until(lambda: "disk says fetched" in libvirtd.serial_log(vms[0]), within=120)
    site.vms.delete("first")
    site.vms.gone("first")
    site.replays_clean()
    told = (site.folder / "log.jsonl").read_text() + "".join(x.output for x in lab.site.processes)
    assert mirror.password not in told


def test_a_wrong_checksum_or_url_is_named_and_nothing_of_it_is_used(site, libvirtd, mirror):
    lab = lab_with(site, libvirtd, url=mirror.url, checksum="ab" * 32)
    lab.configuration["images"]["lost"] = {"url": f"{mirror.url}.img", "checksum": "cd" * 32}
    lab.save()
    worker = site.start("run")
    wishes = {
        "small": "which is not the one in the hosts file",
        "lost": "its server answers 404",
        f"127.0.0.1:{mirror.server_port}/small.img": "has no such base image",
        f"wl-image-{'cd' * 16}": "has no such base image",
    }
    for number, (image, complaint) in enumerate(wishes.items()):
        site.vms.create(f"vm-{number}", **SMALL | {"image": image})
        assert complaint in site.vms.reaches(f"vm-{number}", phase="Failed")["status"]["reason"]
    assert mirror.asked_from == [0] and not list(libvirtd.pool.glob("wl-image-abab*"))
    assert mirror.password not in worker.output + str(site.vms.all()) + str(site.notices())
