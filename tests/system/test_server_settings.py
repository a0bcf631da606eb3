"""NATS and Postgres, set up as their administrators may have them."""

import secrets

import pytest

from tests.support.servers import CHORES, Nats, Postgres
from tests.support.waiting import until
from wakeline.localstack import certificates

WITH_CHORES = f"--controller={CHORES}"


def with_account(folder, **settings):
    folder.mkdir()
    (folder / "secret").write_text(password := secrets.token_hex(12))
    account = {"jetstream": True, "users": [{"user": "wakeline", "password": password}]}
    return Nats(folder, {"authorization": {}, "accounts": {"A": account | settings}})


def test_an_object_over_the_accounts_payload_limit_stops_no_other(new_site, own, tmp_path):
    nats = own(lambda: with_account(tmp_path / "nats", limits={"max_payload": 2**16}))
    site = new_site(nats_url=nats.url)
    process = site.start("run", WITH_CHORES)
    site.chores.create("large", {"annotations": {"ballast": secrets.token_hex(100_000)}})
    site.chores.create("small")
    site.chores.reaches("large", done=0)
    site.chores.reaches("small", done=0)
    assert site.history("large")[0]["partial"]
    assert "maximum payload" not in (nats.log.read_text() + process.output).lower()


@pytest.mark.parametrize("patience", [0.5, 10], ids=["it hangs up first", "we give up first"])
def test_a_small_batch_limit_and_tls_before_the_greeting_both_work(
    new_site, own, tmp_path, patience
):
    certificate, key = map(str, certificates.ensure(tmp_path, "nats"))
    settings = {
        "tls": {
            "cert_file": certificate,
            "key_file": key,
            "handshake_first": True,
            "timeout": patience,
        },
        "jetstream": {"store_dir": str(tmp_path / "data"), "limits": {"max_request_batch": 5}},
    }
    site = new_site(nats_url=own(lambda: Nats(tmp_path / "nats", settings)).url)
    for number in range(12):
        site.chores.create(f"chore-{number}")
    site.start("run", WITH_CHORES, f"--nats-ca={certificate}")
    without_tls = site.start("watch", WITH_CHORES)
    for number in range(12):
        site.chores.reaches(f"chore-{number}", done=0)
    without_tls.not_ready_because("If it begins with TLS, use tls://")


@pytest.mark.parametrize("limit", [2, 68])
def test_the_manuals_number_of_consumers_is_enough_and_too_few_are_named(
    new_site, own, tmp_path, limit
):
    nats = own(lambda: with_account(tmp_path / "nats", jetstream={"max_consumers": limit}))
    site = new_site(nats_url=nats.url)
    process = site.start("run", WITH_CHORES)
    if limit == 2:
        process.says("raise max_consumers in NATS")
        return
    for number in range(12):
        site.chores.create(f"chore-{number}")
        site.chores.reaches(f"chore-{number}", done=0)
    assert "max_consumers" not in process.output


def test_a_worker_finds_the_primary_through_a_promotion(site, own):
    first = own(Postgres, "discard")
    second = own(lambda: Postgres(standby_of=first), "discard")
    hosts = f"127.0.0.1:{second.port},127.0.0.1:{first.port}"  # The standby comes first.
    site.store_url = f"postgresql://wakeline:{first.password}@{hosts}/postgres"
    process = site.start("run", WITH_CHORES)
    site.chores.create("before")
    site.chores.reaches("before", done=0)

    # As a managed database does before a switchover: its sessions stay, and refuse writes.
    first.execute("ALTER SYSTEM SET default_transaction_read_only = on")
    first.execute("SELECT pg_reload_conf()")
    process.not_ready_because("it is a standby, or read-only")
    assert second.execute("SELECT pg_promote()") == [(True,)]
    site.chores.create("after")
    site.chores.reaches("after", done=0)
    until(lambda: process.probe("/readyz")[0] == 200)
