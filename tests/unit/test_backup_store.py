"""What goes into the store comes out again, whatever else is done to the store."""

import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import manual
from tests.support.memory_disks import NOW, back_up, restored, stamp
from wakeline import PermanentError, ReconcileError
from wakeline.controllers.vm.backups import buckets, pieces
from wakeline.controllers.vm.backups.archive import Archive
from wakeline.controllers.vm.backups.pieces import BLOCK
from wakeline.drivers.abilities import EXTENT

FIXTURE = Path(__file__).parents[1] / "fixtures/backups-1"


class Flaky(buckets.Memory):
    """It goes away after so many writes."""

    def __init__(self):
        super().__init__()
        vars(self).update(writes=[], limit=[None])

    def put(self, key, content):
        if len(self.writes) == self.limit[0]:
            raise buckets.unavailable("does not answer")
        self.writes.append(key)
        super().put(key, content)


@pytest.fixture
def bucket():
    return Flaky()


@pytest.fixture
def archive(bucket):
    return Archive(bucket, "shop", "web")


def scribble(disk, chance, blocks):
    for number in chance.sample(range(len(disk) // BLOCK), blocks):
        disk[number * BLOCK : (number + 1) * BLOCK] = chance.choice(
            [chance.randbytes(BLOCK)] * 3 + [bytes(BLOCK)]
        )


def largest_piece(bucket):
    return max((held := bucket.sizes("shop/web/pieces")), key=held.get)


@pytest.mark.parametrize("seed", range(4))
async def test_each_backup_stays_whole_while_others_come_and_go(bucket, archive, seed):
    chance, kept = random.Random(seed), {}
    disk = bytearray(2 * EXTENT + chance.choice([0, 512, 3 * BLOCK]))
    for number in range(8):
        scribble(disk, chance, chance.choice([0, 1, 40, 1500]))
        disk[-1] = number
        kept[number] = (await back_up(archive, number, disk), bytes(disk))
        if chance.random() < 0.5:
            del kept[gone := chance.choice(list(kept))]
            archive.remove(stamp(gone))
            assert archive.collect(NOW)
    for backup, content in kept.values():
        assert await restored(archive, backup) == content
        archive.remove(backup.stamp)
    assert archive.collect(NOW) and not bucket.contents


async def test_holes_and_unchanged_blocks_are_not_sent(archive):
    chance = random.Random(1)
    disk = bytearray(chance.randbytes(4 * EXTENT) + bytes(2 * EXTENT))
    assert (await back_up(archive, 1, disk)).sent < 4.01 * EXTENT
    assert (await back_up(archive, 2, disk)).sent < BLOCK
    scribble(disk, chance, len(disk) // BLOCK // 100)
    assert (await back_up(archive, 3, disk)).sent < 0.012 * len(disk)


async def test_an_extent_that_keeps_changing_has_few_pieces(archive):
    disk = bytearray(BLOCK)
    for number in range(1, 70):
        disk[0] = number
        backup = await back_up(archive, number, disk)
        archive.remove(stamp(number - 1))
    assert len(archive.index(backup.disks[0].index).extents[0].pieces) <= 32


@pytest.mark.parametrize("writes", range(7))
async def test_a_backup_that_is_cut_short_does_not_count_and_sends_no_piece_twice(
    bucket, archive, writes
):
    disk = random.Random(2).randbytes(2 * EXTENT + BLOCK)
    bucket.limit[0] = writes
    with pytest.raises(ReconcileError, match="does not answer"):
        await back_up(archive, 1, disk)
    assert not archive.listed()
    bucket.limit[0] = None
    assert await restored(archive, await back_up(archive, 1, disk)) == disk
    sent = [each for each in bucket.writes if "/pieces/" in each]
    assert len(sent) == len(set(sent))


@pytest.mark.parametrize("harm", ["flipped", "deleted"])
async def test_the_next_backup_finds_damage_and_does_not_share_it(bucket, archive, harm):
    disk = random.Random(3).randbytes(EXTENT + BLOCK)
    first = await back_up(archive, 1, disk)
    if content := bucket.contents.pop(key := largest_piece(bucket)) * (harm == "flipped"):
        bucket.contents[key] = content[:-1] + bytes([content[-1] ^ 1])
    second = await back_up(archive, 2, disk)
    assert [bool(each.damage) for each in archive.listed()] == [True, False]
    assert await restored(archive, second) == disk
    with pytest.raises(PermanentError, match="is damaged: its piece"):
        await restored(archive, first)


async def test_a_store_that_garbles_what_it_gets_has_no_backup(archive, bucket, monkeypatch):
    monkeypatch.setattr(Flaky, "put", lambda self, key, content: self.contents.update({key: b"x"}))
    with pytest.raises(PermanentError, match="gives back other bytes"):
        await back_up(archive, 1, b"data")
    assert not archive.listed()


async def test_nothing_is_collected_beside_a_backup_or_an_unreadable_one(bucket, archive):
    await back_up(archive, 1, b"data")
    held, key = bucket.sizes("shop/web/pieces"), f"shop/web/backups/{stamp(1)}.json"
    bucket.contents[key] = b"{"
    with pytest.raises(PermanentError, match=f"`wakeline backups remove shop/web/{stamp(1)}`"):
        archive.collect(NOW)
    archive.begin(stamp(2), "u")
    archive.remove(stamp(1))
    assert not archive.collect(NOW) and bucket.sizes("shop/web/pieces") == held
    assert archive.collect(NOW.replace(month=2)) and not bucket.contents


async def test_a_lost_index_marks_its_backup_and_stops_the_collection_once(bucket, archive):
    first = await back_up(archive, 1, b"data")
    await back_up(archive, 2, b"other")
    del bucket.contents[f"shop/web/pieces/{first.disks[0].index}"]
    with pytest.raises(PermanentError, match="no room is freed"):
        archive.collect(NOW)
    assert [bool(each.damage) for each in archive.listed()] == [True, False]
    assert archive.collect(NOW)
    assert await restored(archive, archive.listed()[1].description) == b"other"


async def test_a_backup_that_is_copied_to_another_namespace_is_not_taken_for_its_own(
    bucket, archive
):
    await back_up(archive, 1, b"data")
    bucket.contents.update({k.replace("shop", "bank"): x for k, x in bucket.contents.items()})
    [listed] = Archive(bucket, "bank", "web").listed()
    assert listed.description is None and "moved here" in listed.damage


def test_a_folder_that_is_missing_is_not_made(tmp_path):
    with pytest.raises(ReconcileError, match="mount or make the folder"):
        buckets.Folder(tmp_path / "share").put("a/b", b"")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("seed", range(20))
def test_a_piece_turns_one_state_into_the_other(seed):
    chance = random.Random(seed)
    old, new = bytearray(9 * BLOCK), bytearray(chance.randrange(4, 12) * BLOCK)
    for disk in (old, new):
        scribble(disk, chance, 4)
    blocks = pieces.split(bytes(old))
    pieces.apply(blocks, pieces.between(blocks, pieces.split(bytes(new))))
    assert pieces.joined(blocks).ljust(len(new), b"\0") == new


async def test_a_store_of_version_1_opens_with_and_without_wakeline(tmp_path):
    shutil.copytree(FIXTURE, store := tmp_path / "store")
    expected = (
        b"second".ljust(BLOCK, b"\0") + b"kept".ljust(EXTENT, b"\0") + b"end".ljust(512, b"\0")
    )
    archive = Archive(buckets.Folder(store), "shop", "web")
    newest = archive.listed()[-1].description
    assert await restored(archive, newest) == expected

    [script] = manual.blocks(manual.text_of("how-to/back-up-vms"), "python")
    description = store / f"shop/web/backups/{newest.stamp}.json"
    command = [sys.executable, "-c", script, description, "root", tmp_path / "disk.raw"]
    subprocess.run(command, check=True)
    assert (tmp_path / "disk.raw").read_bytes() == expected
