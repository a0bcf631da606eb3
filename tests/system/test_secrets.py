"""Sensitive values stay out of every way out, and hiding them changes nothing else."""

import base64
import json
import logging
import re
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import yaml

from tests.support import databases
from tests.support.chores import Chore
from tests.support.shop import Shop, config, controller, shop
from tests.support.waiting import until
from wakeline import ReconcileError, testing
from wakeline._internal.secrets.declarations import SECRET_PATHS
from wakeline._internal.secrets.redaction import Redactor
from wakeline.errors import scrubber
from wakeline.kinds import ConfigMap, Secret
from wakeline.runtime import log_lines as logs
from wakeline.runtime import log_records

FILE = Path(databases.__file__)
USERS, AUDITS = (f"--controller={FILE}:{name}" for name in ("users", "audits"))
PASSWORD = "marker-5c1f/o'neil"


@pytest.fixture
def users(site):
    site.command("install", USERS, AUDITS)
    site.expects_traceback = True
    return site.objects("test.example.com/v1", "DbUser", user="alice-admin")


def put_secret(site, name, labels=None, **data):
    path, body = site.objects("v1", "Secret").path, {"stringData": data}
    body["metadata"] = {"name": name, "labels": labels}
    if site.kube.call("PATCH", f"{path}/{name}", body).status_code == 404:
        site.kube.create(path, body)


def assert_nowhere(site, *objects):
    for process in site.processes:
        process.stop()
    seen = [site.exported(), site.rows(), site.notices(), *objects]
    text = json.dumps(seen) + "".join(process.output for process in site.processes)
    assert "[redacted" in text
    assert "marker-5c1f" not in text and base64.b64encode(PASSWORD.encode()).decode() not in text


@pytest.mark.parametrize("way", ["describe", "str", "caught", "default"])
def test_a_services_error_brings_no_secret_into_the_status(site, users, way):
    put_secret(site, "a", user="alice-admin", password=PASSWORD)
    site.start("run", USERS)
    users.create("a", failsBy=way)
    until(lambda: "refused near" in json.dumps(users.status("a")))
    assert_nowhere(site, users.get("a"))


def test_a_field_is_sensitive_for_a_worker_that_knows_its_kind_untyped(site, users):
    site.start("watch", USERS, AUDITS).ready()
    users.create("a", pin=PASSWORD)
    site.start("reconcile", AUDITS)
    (audits := site.objects("test.example.com/v1", "Audit")).create("a")
    audits.reaches("a", found=1)
    assert_nowhere(site)


def test_a_periodic_task_waits_to_hear_what_is_sensitive(site, users):
    users.create("a", pin=PASSWORD)
    worker = site.start("reconcile", f"--controller={FILE}:census")
    worker.says("no watcher has published")
    assert "counted" not in worker.output
    site.start("watch", USERS, AUDITS)
    worker.says("counted 1")
    assert_nowhere(site)


def test_what_the_spec_shows_stays_readable_and_replays(site, users):
    put_secret(site, "a", user="alice-admin", password=PASSWORD)
    site.start("run", USERS)
    users.create("a")
    users.reaches("a", version="")
    assert until(site.notices)[0]["message"] == "made the user alice-admin"
    assert_nowhere(site)
    site.command("log", "export", site.folder / "log")
    assert re.fullmatch(
        r"[1-9]\d* same(, \d+ gaps)?", site.command("replay", site.folder / "log", USERS).strip()
    )


def test_a_mapper_sees_a_secret_as_it_is_and_wakes_no_other_key(site, users):
    for name in ("first-user", "second-user", "bystander"):
        put_secret(site, name, user="alice-admin", password=PASSWORD)
    put_secret(site, "note", owner="first-user", version="1")
    site.start("watch", USERS).ready()
    site.start("reconcile", USERS).ready()
    for name in ("first-user", "second-user", "bystander"):
        users.create(name)
    users.reaches("first-user", version="1")
    users.reaches("bystander", version="")

    put_secret(site, "note", owner="second-user", version="2")
    users.reaches("second-user", version="2")
    users.reaches("first-user", version="")
    site.objects("v1", "Secret").delete("note")
    users.reaches("second-user", version="")
    triggers = [r["trigger"] for r in site.exported("--name=bystander") if "trigger" in r]
    assert "watched" not in triggers


def test_a_password_that_equals_something_public_is_still_hidden():
    (redactor := Redactor()).note_public(lambda: [{"user": "postgres"}])
    hidden = redactor.hide(
        {"stringData": {"user": "postgres", "password": "postgres"}}, SECRET_PATHS
    )
    assert hidden["stringData"]["password"] == "[redacted 1]"


@pytest.mark.parametrize("form", [logs.TextFormat, logs.JsonFormat, logging.Formatter])
def test_a_controllers_own_logging_is_scrubbed_by_any_formatter(form, caplog):
    log_records.scrub_from_now_on()
    (redactor := Redactor()).hide(PASSWORD, ((),))
    during_a_reconcile = scrubber.set(redactor.scrub)
    logging.getLogger("theirs").warning(
        "to postgres://a:%s@db", "marker-5c1f%2Fo%27neil", exc_info=ValueError(PASSWORD)
    )
    scrubber.reset(during_a_reconcile)
    line = form().format(caplog.records[0])
    assert "postgres://a:[redacted 1]@db" in line and "ValueError" in line
    assert "marker-5c1f" not in line


def test_a_credential_in_the_settings_is_in_no_record():
    async def reconcile(shop, ctx):
        ctx.log(f"{ctx.settings['cloud']['apiToken']} at {ctx.settings['db']}")

    settings = {"cloud": {"apiToken": PASSWORD, "zone": "east"}, "db": "pg://a:marker-5c1f-2@b/c"}
    settings |= {"dsn": "host=a password=marker-5c1f-3", "Authorization": "Bearer marker-5c1f-4"}
    ending = testing.simulate([shop()], controller(reconcile, settings=settings))
    [record, *_] = (each for each in ending.records if "settings" in each)
    assert "marker-5c1f" not in json.dumps(ending.records)
    assert record["settings"]["cloud"]["zone"] == "east"


def test_a_short_value_a_copy_and_a_part_of_a_url_are_hidden_too(stack, new_site):
    class Database:
        async def log_in(self, password: str) -> None:
            pass

    async def reconcile(shop, ctx):
        await ctx.ensure(config(settings=f"pin = {shop.spec.pin}"))
        url = base64.b64decode((await ctx.get(Secret, "a")).data["url"]).decode()
        await ctx.service(Database).log_in(urlsplit(url).password)
        raise ReconcileError(f"the pin {shop.spec.pin} is refused")

    site = new_site()
    site.name = stack.namespace
    put_secret(site, "a", url="postgres://app:marker-5c1f@db/shop")
    services = {Database: Database()}
    stack.run(controller(reconcile, owns=[ConfigMap], reads=[Secret], services=services))
    stack.apply(shop(pin="q7x4z"))
    failed = stack.wait_for(Shop, "a", lambda found: found.status.conditions)
    assert stack.get(ConfigMap, "a").data == {"settings": "pin = q7x4z"}

    def is_whole(records):
        return {"event", "reconcile"} <= {x["record"] for x in records} and "ConfigMap" in {
            each.get("kind") for each in records
        }

    until(lambda: is_whole(site.exported()))
    seen = json.dumps([site.exported(), site.notices(), failed.status.to_document()])
    assert "Database.log_in" in seen and "is refused" in seen
    assert "q7x4z" not in seen and "marker-5c1f" not in seen


@pytest.mark.parametrize("way", ["patch_status", "patch_subresource"])
def test_a_copy_in_another_objects_status_is_hidden_too(stack, new_site, way):
    async def reconcile(shop, ctx):
        password, other = (await ctx.get(Secret, "a")).text("key"), await ctx.get(Chore, "other")
        if other.status.conditions:
            return
        said = {"conditions": [{"type": "Said", "status": "True", "message": password}]}
        if way == "patch_status":
            await ctx.patch_status(other, said)
        else:
            condition = {"resourceVersion": other.metadata.resource_version}
            await ctx.patch_subresource(other, "status", {"metadata": condition, "status": said})

    site = new_site()
    site.name = stack.namespace
    put_secret(site, "a", key="marker-5c1f")
    site.chores_in(site.name).create("other")
    copying = controller(reconcile, reads=[Secret], subresources={Chore: ["status"]})
    copying.watches(Chore)
    stack.run(copying)
    stack.apply(shop())
    other = stack.wait_for(Chore, "other", lambda found: found.status.conditions)
    assert other.status.conditions[0].message == "marker-5c1f"

    until(lambda: "Said" in str(site.history("other")))
    assert "marker-5c1f" not in str([site.records(), site.exported()])


KEY_LINES = [
    base64.b64encode(bytes([n, 7, 201]) * 16).decode().replace("A", "7") for n in (211, 215)
]
KEY = "\n".join(["-----BEGIN PRIVATE KEY-----", *KEY_LINES, "-----END PRIVATE KEY-----", ""])
BASIC = base64.b64encode(b"admin:marker-5c1f").decode()


@pytest.mark.parametrize(
    ("entry", "derived", "telling"),
    [
        ("Bearer marker-5c1f", "refused: marker-5c1f", "marker-5c1f"),
        (KEY, yaml.safe_dump({"tls": {"key": KEY}}), KEY_LINES[1]),
        (KEY, yaml.safe_dump(KEY, default_style='"'), KEY_LINES[1]),
        ("marker-5c1f", f"Authorization: Basic {BASIC}", BASIC),
        (json.dumps({"auths": {"a": {"auth": BASIC}}}), "logs in with marker-5c1f", "marker-5c1f"),
    ],
)
def test_what_code_makes_of_an_entry_is_hidden_too(entry, derived, telling):
    redactor = Redactor()
    redactor.hide({"data": {"entry": base64.b64encode(entry.encode()).decode()}}, SECRET_PATHS)
    assert telling in derived and redactor.is_copied_in(derived)
    assert telling not in json.dumps(redactor.scrub({"data": {"config": derived}}))
