"""The qcow2 files that a restore writes, judged by qemu-img."""

import json
import random
import subprocess

import pytest

from wakeline.drivers.abilities import EXTENT


@pytest.fixture
def qcow2(libvirtd):
    """The daemon's fixture stands for libvirt's bindings and QEMU's tools being installed."""
    from wakeline_drivers.libvirt import qcow2

    return qcow2


def qemu_img(*words):
    return subprocess.run(["qemu-img", *map(str, words)], check=True, capture_output=True).stdout


@pytest.mark.parametrize("size", [512, EXTENT + 1024, 2**30, 5 * 2**30 + 2**16, 9 * 2**40])
@pytest.mark.parametrize("count", [0, 3, 600])
def test_a_file_is_sound_and_has_each_extent_in_its_place(qcow2, tmp_path, size, count):
    last, file = (size - 1) // EXTENT, tmp_path / "disk.qcow2"
    chosen = random.Random(size).sample(range(last + 1), min(count, last + 1))
    layout = qcow2.Layout(size, extents := sorted({*chosen, last}) if count else [])
    with file.open("wb") as stream:
        stream.writelines(layout.tables())
        assert stream.tell() == layout.start_of(0)
        stream.truncate(layout.length)
    qemu_img("check", file)
    parts = [each for each in json.loads(qemu_img("map", "--output=json", file)) if each["data"]]
    held = sum(min(each["length"], size - each["start"]) for each in parts)
    assert held == sum(min(EXTENT, size - each * EXTENT) for each in extents)
    for part in parts:
        position, within = extents.index(part["start"] // EXTENT), part["start"] % EXTENT
        assert part["offset"] == layout.start_of(position) + within


@pytest.mark.parametrize("size", [2**20, 2**30, 2**40, 9 * 2**40])
def test_the_first_write_shows_in_a_files_length(qcow2, tmp_path, size):
    qemu_img("create", "-f", "qcow2", file := tmp_path / "disk.qcow2", size)
    assert file.stat().st_size <= qcow2.length_when_new(size)
    subprocess.run(["qemu-io", "-c", "write 0 512", file], check=True, capture_output=True)
    assert file.stat().st_size > qcow2.length_when_new(size)
