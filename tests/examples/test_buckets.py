import json
import re
from pathlib import Path

import pytest
import yaml
from botocore.exceptions import ClientError

from examples.buckets import buckets, delete_bucket, name_in_s3, put_bucket
from tests.examples.conftest import EXAMPLES
from tests.support.manual import blocks, text_of
from tests.support.waiting import until
from tests.support.with_kopf import kopf
from wakeline import Metadata, testing

BUCKET = {"apiVersion": "s3.example.com/v1", "kind": "Bucket", "metadata": {"name": "a"}}
BUCKET["spec"] = {"versioned": True}


class FakeS3:
    def __init__(self):
        self.buckets = {}

    def put_bucket(self, name, versioned):
        self.buckets[name] = versioned

    def delete_bucket(self, name):
        self.buckets.pop(name, None)

    def inventory(self):
        return [f"{name} {versioned}" for name, versioned in self.buckets.items()]


faked = buckets.using(fakes={put_bucket: FakeS3, delete_bucket: FakeS3})


def lives_and_goes(site, s3, while_it_is_full):
    objects, configs = site.objects("s3.example.com/v1", "Bucket"), site.objects("v1", "ConfigMap")
    name = name_in_s3(Metadata(namespace=site.name, name="a"))

    def versioning():
        return s3.client.get_bucket_versioning(Bucket=name).get("Status")

    objects.create("a", versioned=True)
    until(lambda: objects.condition("a").get("status") == "True")
    assert (versioning(), configs.get("a")["data"]) == ("Enabled", {"bucket": name})
    objects.edit("a", versioned=False)
    until(lambda: versioning() == "Suspended")
    s3.client.put_object(Bucket=name, Key="precious", Body=b"data")
    objects.delete("a")
    while_it_is_full(objects)
    assert name in s3.buckets()
    for each in s3.client.list_object_versions(Bucket=name)["Versions"]:
        s3.client.delete_object(Bucket=name, Key="precious", VersionId=each["VersionId"])
    until(lambda: objects.get("a") is None, within=120)
    assert name not in s3.buckets()


def test_it_keeps_a_real_bucket_and_its_incident_replays(site, operator, s3, capsys):
    worker = operator("buckets.py", **s3.environment)

    def is_refused(objects):
        assert "BucketNotEmpty" in objects.says("a", "ReconcileFailed")

    site.expects_traceback = True
    lives_and_goes(site, s3, is_refused)
    site.replays_clean()
    log = site.folder / "log.jsonl"
    assert s3.secret not in log.read_text() + worker.output

    calls = (call for record in site.exported() for call in record.get("calls", ()))
    error = next(each["error"] for each in calls if "error" in each)
    assert "ClientError" in error["types"]
    assert error["data"]["response"]["Error"]["Code"] == "BucketNotEmpty"
    assert testing.simulate(log, faked).inventory == []
    assert re.search("failure happened again: .*BucketNotEmpty", capsys.readouterr().out)


def test_a_wrong_key_shows_on_the_object(site, operator, s3):
    site.expects_traceback = True
    worker = operator("buckets.py", **s3.environment | {"AWS_SECRET_ACCESS_KEY": "marker-secret"})
    (objects := site.objects("s3.example.com/v1", "Bucket")).create("a")
    assert "SignatureDoesNotMatch" in objects.says("a", "ReconcileFailed")
    assert "marker-secret" not in json.dumps(site.exported()) + worker.output
    with pytest.raises(ClientError):
        s3.client.head_bucket(Bucket=name_in_s3(Metadata(namespace=site.name, name="a")))


def test_no_fault_leaks_a_bucket(capsys):
    assert testing.explore([BUCKET], faked, max_runs=60) == 60
    assert "not checked" not in capsys.readouterr().out
    assert testing.simulate([BUCKET], faked).fakes[FakeS3].buckets


@pytest.mark.thorough
def test_the_kopf_version_does_the_same(bare_site, cleanup, s3):
    site = bare_site
    site.kube.install(yaml.safe_load((EXAMPLES / "with_kopf/crd.yaml").read_text()))
    theirs = kopf(site, cleanup, EXAMPLES / "with_kopf/buckets_with_kopf.py", **s3.environment)
    lives_and_goes(site, s3, lambda _: until(lambda: "BucketNotEmpty" in theirs.log.read_text()))


def counted(file):
    lines = (each.strip() for each in Path(file).read_text().splitlines())
    return sum(bool(each) and not each.startswith(('"""', "#")) for each in lines)


def test_the_manual_shows_both_versions_and_their_lines():
    page = text_of("explanation/beside-kopf")
    files = ["buckets.py", "with_kopf/buckets_with_kopf.py", "with_kopf/crd.yaml"]
    ours, theirs, crd = (counted(EXAMPLES / each) for each in files)
    assert blocks(page, "(?:py|yml)") == [(EXAMPLES / each).read_text() for each in files]
    assert f"| Wakeline | {ours} | 0 | {ours} |" in page
    assert f"| kopf | {theirs} | {crd} | {theirs + crd} |" in page
