import base64
import json
import shutil

import psycopg
import pytest

from examples.database_users.controller import users
from examples.database_users.fake import FakePostgres
from examples.database_users.model import DatabaseUser
from examples.database_users.postgres import Postgres
from tests.examples.conftest import EXAMPLES
from tests.support.waiting import until
from wakeline import Controller, Metadata, testing
from wakeline.kinds import Secret

USER = {"apiVersion": "db.example.com/v1", "kind": "DatabaseUser", "metadata": {"name": "a"}}


def test_the_generated_password_logs_in_rotates_replays_and_is_in_no_record(
    site, operator, postgres
):
    worker = operator("database_users/controller.py", DATABASE_URL=postgres.url())
    objects, secrets = (
        site.objects("db.example.com/v1", "DatabaseUser"),
        site.objects("v1", "Secret"),
    )
    role = f"{site.name}.a"

    def logs_in():
        if secret := secrets.get("a"):
            password = base64.b64decode(secret["data"]["password"]).decode()
            with pytest.raises(psycopg.OperationalError):
                psycopg.connect(postgres.url(), user=role, password="wrong")
            try:
                psycopg.connect(postgres.url(), user=role, password=password).close()
            except psycopg.OperationalError:
                return None
            return password
        return None

    site.kube.create(objects.path, USER)
    first = until(logs_in)
    secrets.delete("a")
    second = until(logs_in)
    assert first != second and len(second) == 32
    assert worker.metric("database_users_passwords_set_total") == 2
    postgres.execute(f'CREATE SCHEMA {site.name} AUTHORIZATION "{role}"')
    objects.delete("a")
    assert f"still the owner of schema {site.name}" in objects.says("a", "ReconcileFailed")
    postgres.execute(f"DROP SCHEMA {site.name}")
    objects.gone("a")
    assert not postgres.execute(f"SELECT FROM pg_roles WHERE rolname = '{role}'")

    site.replays_clean()
    file = shutil.copytree(EXAMPLES / "database_users", site.folder / "changed") / "controller.py"
    source = file.read_text()
    for key, value, said in (
        ("password", "password", "body.data.password"),
        ("username", "user.role", "inconclusive"),
    ):
        changed = source.replace(f'"{key}": {value}', f'"{key}": "constant"')
        file.write_text(changed)
        replayed = site.outcome("replay", site.folder / "log.jsonl", f"--controller={file}")
        assert replayed.returncode == 1 and said in replayed.stdout
    file.write_text(source + "# Edited.\n")
    replayed = site.outcome("replay", site.folder / "log.jsonl", f"--controller={file}")
    assert "the same, but the record hides a Secret's username" in replayed.stdout
    everything = json.dumps([site.exported(), site.rows()]) + worker.output
    assert "random.password" in everything
    for password in (first, second):
        assert password not in everything
        assert base64.b64encode(password.encode()).decode() not in everything


def test_the_fake_answers_as_postgres_does(postgres, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", postgres.url())

    async def a_life(database):
        await database.accepts("compared", "first")
        for password in ("first", "it's second"):
            await database.set_role("compared", password)
            await database.accepts("compared", "first")
        for _ in range(2):
            await database.drop_role("compared")
        await database.accepts("compared", "it's second")

    assert testing.compare_fake(users, Postgres, a_life) == 8


def test_no_fault_leaves_the_secret_and_the_database_apart():
    def agree(ending):
        ours = [each for each in ending.all(Secret) if each.metadata.owner_references]
        stored = {each.text("username"): each.text("password") for each in ours}
        return ending.fakes[Postgres].passwords == stored

    testing.explore([USER], users, invariants=[agree], max_runs=40)
    assert testing.simulate([USER, testing.deleted(USER)], users).inventory == []


def test_a_simulation_notices_a_password_that_is_made_anew_each_time():
    @(careless := Controller(DatabaseUser, owns=[Secret])).reconcile
    async def provide(user, ctx):
        data = {"password": await ctx.password()}
        await ctx.ensure(Secret(metadata=Metadata(name="a"), string_data=data))

    with pytest.raises(AssertionError, match="a write loop"):
        testing.simulate([USER], careless)


@pytest.mark.parametrize("has_an_inventory", [False, True])
def test_a_password_that_never_rotates_is_found_in_the_fake(has_an_inventory):
    class Fake(FakePostgres):
        def accepts(self, role, password):
            return role in self.passwords  # So the controller never sets a second one.

    if has_an_inventory:
        Fake.inventory = lambda self: sorted(self.passwords)
    with pytest.raises(AssertionError, match=r"Postgres: passwords\[default.a\]: expected"):
        testing.explore([USER], users.using(fakes={Postgres: Fake}))
