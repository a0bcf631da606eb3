"""When a backup is due, and which backups expire."""

import random
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.memory_disks import NOW, stamp
from wakeline.controllers.vm import schedule
from wakeline.controllers.vm.backups.descriptions import Description, Listed
from wakeline.controllers.vm.model import BackupPolicy

LONG_AGO = NOW - timedelta(days=400)


@pytest.mark.parametrize(
    ("policy", "due"),
    [
        ({"schedule": "0 2 * * *"}, (1, 2, 2)),
        ({"schedule": " @Daily "}, (1, 3, 0)),
        ({"schedule": "0 2 ? * SUN"}, (1, 3, 2)),
        ({"schedule": "0 2 * * *", "time_zone": "Europe/Berlin"}, (1, 2, 1)),
    ],
)
def test_the_next_is_due_at_the_first_time_after_the_last_good_one(policy, due):
    times = schedule.times(BackupPolicy(**policy), LONG_AGO, NOW)
    assert times.due == datetime(2027, *due, tzinfo=UTC)
    assert times.overdue_at(is_under_way=False) == times.due + timedelta(hours=1)
    assert times.overdue_at(is_under_way=True) >= times.due + timedelta(days=1)


@pytest.mark.parametrize("last_good", [None, LONG_AGO])
def test_a_new_schedule_is_due_at_once_and_not_overdue_a_moment_later(last_good):
    times = schedule.times(BackupPolicy(schedule="1 0 * * *"), NOW, last_good)
    assert (times.due, times.following) == (NOW, NOW + timedelta(days=1))


@pytest.mark.parametrize(
    "policy",
    [
        *({"schedule": x} for x in ("daily", "61 * * * *", "0 0 30 2 *", "* * * * * *", "@often")),
        *({"schedule": "@daily", "time_zone": x} for x in ("Mars", "../../etc/passwd", "Europe")),
    ],
)
def test_a_schedule_that_is_not_valid_says_how_to_write_one(policy):
    with pytest.raises(ValueError, match=r"[Ww]rite it like"):
        schedule.times(BackupPolicy(**policy), NOW, None)


def listed(number, is_scheduled, damage):
    names = {"namespace": "n", "vm": "v", "stamp": stamp(number), "is_scheduled": is_scheduled}
    return Listed(id=stamp(number), description=Description.model_construct(**names), damage=damage)


@pytest.mark.parametrize("seed", range(50))
def test_only_scheduled_backups_expire_and_as_many_good_ones_stay_as_asked(seed):
    chance = random.Random(seed)
    ours = [listed(n, chance.random() < 0.8, chance.choice([None, None, "x"])) for n in range(8)]
    keep = chance.randint(1, 4)
    gone = {each.stamp for each in schedule.expired(BackupPolicy(schedule="x", keep=keep), ours)}
    good = [x.id for x in ours if x.description.is_scheduled and not x.damage]
    assert [each for each in good if each not in gone] == good[-keep:]
    assert all(each.description.is_scheduled for each in ours if each.id in gone)
