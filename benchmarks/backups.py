"""A backup of a real guest's disk to a folder, beside `qemu-img convert`. Needs root."""

import argparse
import os
import random
import subprocess
import time
from pathlib import Path

from benchmarks.rig import Figures, Results, fresh_site, peak_mib, resident_mib
from tests.support.hypervisors import Hypervisor
from tests.support.lab import Lab
from tests.support.site import Site

_BLOCK = 4096
_MIB = 2**20


def measure(site: Site, host: Hypervisor, mib: int) -> Figures:
    """The disk is full of random bytes, so nothing is saved by compression."""
    (store := site.folder / "backups").mkdir()
    lab = Lab(site, {"a": host.small_entry(stop_grace=2)}, backups={"folder": str(store)})
    with (image := host.pool / "full.img").open("wb") as file:
        file.writelines(os.urandom(_MIB) for _ in range(mib))
    worker = site.start("run")
    site.vms.create("web", image="full.img", resource={"cpu": 1, "memory": "128Mi"})
    vm, empty = lab.settled("web"), resident_mib(worker.pid)
    [disk] = (each for each in host.files(vm) if each.suffix == ".qcow2")
    inside = Path("/", disk.relative_to(host.folder))
    os.sync()

    def timed(request: object, **spec: str) -> tuple[float, str]:
        started, name = time.monotonic(), lab.succeeds(request, "web", **spec)
        return mib / (time.monotonic() - started), name

    started = time.monotonic()
    host.run("qemu-img", "convert", "-U", "-t", "writeback", "-O", "qcow2", inside, "/var/copy")
    figures = {"qemu-img convert, synced, MiB/s": mib / (time.monotonic() - started)}
    (host.folder / "var/copy").unlink()
    figures["first backup, MiB/s"], _ = timed(lab.backups)

    site.vms.edit("web", runPolicy="Stopped")
    site.vms.reaches("web", phase="Stopped")
    blocks = mib * _MIB // _BLOCK
    _scatter(host, inside, random.Random(0).sample(range(blocks), blocks // 100))
    site.vms.edit("web", runPolicy="Always")
    lab.settled("web")
    figures["second backup, MiB/s"], second = timed(lab.backups)
    figures["it sent, percent of the disk"] = 100 * lab.backups.status(second)["sent"] / _MIB / mib
    figures["restore, MiB/s"], _ = timed(lab.restores, backupName=second)
    image.unlink()
    return figures | {"worker's peak above an idle one, MiB": peak_mib(worker.pid) - empty}


def _scatter(host: Hypervisor, disk: Path, blocks: list[int]) -> None:
    """Each gets random bytes of its own, which a pattern of qemu-io's would not be."""
    (noise := host.folder / "var/noise").mkdir()
    for number in blocks:
        (noise / str(number)).write_bytes(os.urandom(_BLOCK))
    writes = "".join(f"write -q -s /var/noise/{x} {x * _BLOCK} {_BLOCK}\n" for x in blocks)
    command = host.inside("qemu-io", "-t", "unsafe", disk)
    subprocess.run(command, input=writes, text=True, check=True, stdout=subprocess.DEVNULL)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--mib", type=int, nargs="+", default=[512, 5120])
    given, results = parser.parse_args(), Results()
    for mib in given.mib * given.rounds:
        host = Hypervisor("a")
        try:
            host.start()
            with fresh_site() as site:
                results.add(f"{mib:,} MiB", measure(site, host, mib))
        finally:
            host.discard()
    print(results.table(f"{given.rounds} rounds"))


if __name__ == "__main__":
    main()
