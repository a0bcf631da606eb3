"""Built-in kinds, imported CRDs and schema declarations, against a real API server."""

import importlib
import json
import subprocess
import sys
from decimal import Decimal
from typing import Annotated

import pytest
import yaml
from kubernetes import client
from pydantic import ValidationError

from tests.support import kinds as generator
from wakeline import ListMap, Metadata, Model, NonNegativeQuantity, Nullable, Resource, Rule, kinds
from wakeline._internal.models.decoding import decode
from wakeline._internal.serving import crd
from wakeline.errors import SetupError
from wakeline.runtime import loading
from wakeline.scaffold import crd_import

SCALING = {"maxReplicas": 1, "scaleTargetRef": {"kind": "Deployment", "name": "a"}}


def typed_kinds():
    for module, found in generator.all_kinds().items():
        home = importlib.import_module(f"wakeline.kinds.{module}")
        yield from (getattr(home, each.name) for each in found)


def test_the_generated_modules_are_current(tmp_path):
    generator.write(tmp_path)
    for file in generator.FOLDER.glob("*.py"):
        assert file.name == "secret.py" or file.read_text() == (tmp_path / file.name).read_text()
    assert {*client.V1Secret.model_fields} - {"api_version", "kind"} == {*kinds.Secret.model_fields}


def test_a_kind_is_loaded_only_when_it_is_used():
    script = (
        "import sys, wakeline.runtime.manager, wakeline.kinds as k\n"
        "def loaded(): return {m for m in sys.modules if 'kubernetes.client.models.' in m}\n"
        "assert k.Secret and not loaded()\n"
        "assert k.Lease and 0 < len(loaded()) < 5"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def has_all_of(again, document):
    """A model may add an empty part, and leaves out what Wakeline notes for itself."""
    if isinstance(document, dict) and isinstance(again, dict):
        kept = {k: v for k, v in document.items() if v not in (None, {}) and "wakeline/" not in k}
        return all(has_all_of(again.get(name), each) for name, each in kept.items())
    if isinstance(document, list) and isinstance(again, list) and len(again) == len(document):
        return all(map(has_all_of, again, document))
    return again == document


async def test_every_stable_kind_that_the_server_has_is_typed_and_its_objects_are_read_whole(plane):
    ours = {each.__kind__.path: each for each in typed_kinds()}
    groups = [x["groupVersion"] for g in plane.kube.get("/apis")["groups"] for x in g["versions"]]
    read = 0
    async with plane.connect() as cluster:
        for version in ["v1", *(each for each in groups if ".k8s.io/" in each or "." not in each)]:
            for served in plane.kube.get(f"/api{'s' * ('/' in version)}/{version}")["resources"]:
                if "/" in served["name"]:
                    continue
                model = ours[f"{version}/{served['name']}"]
                assert (model.__kind__.name, model.__kind__.namespaced) == (
                    served["kind"],
                    served["namespaced"],
                )
                if "list" in served["verbs"]:
                    for document in await cluster.list_objects(model.__kind__.path, "", ""):
                        again = decode(model, document).to_document()
                        assert has_all_of(again, document)
                        read += 1
    assert read > 100


def test_a_typo_fails_at_once_and_a_newer_servers_field_does_not():
    with pytest.raises(ValidationError, match="selectr"):
        kinds.Service(spec={"selectr": {}})
    with pytest.raises(ValidationError, match="no field spce"):
        kinds.Service(spce=None)
    assert decode(kinds.Service, {"fromTheFuture": 1}).to_document()["fromTheFuture"] == 1
    assert decode(kinds.HorizontalPodAutoscaler, {"spec": SCALING}).status.desired_replicas == 0
    newer = {"metadata": {}, "spec": {"ports": [{"port": 1, "fromTheFuture": True}]}}
    assert decode(kinds.Service, newer).spec.ports[0].port == 1
    assert Metadata(generateName="a-").generate_name == "a-"


class Port(Model):
    name: str
    number: int = 80


class Range(Model, rules=[Rule("self.least <= self.most", "least is above most")]):
    least: int = 0
    most: int = 9


class RunnerSpec(Model):
    template: client.V1PodTemplateSpec | None = None
    ports: Annotated[list[Port], ListMap("name")] | None = None
    range: Annotated[Range, Rule("self.most < 100", message_expression="'too many'")] | None = None
    region: Annotated[str, Rule("self == oldSelf", "it cannot change")] = "east"
    timeout: Nullable[int] = 30
    reserve: NonNegativeQuantity | None = None


class Runner(
    Resource,
    group="typed.example.com",
    version="v1",
    rules=[Rule("self.metadata.name != 'reserved'", "that name is reserved")],
):
    spec: RunnerSpec


@pytest.fixture
def runners(site):
    # By kubectl's default way, which keeps a copy of the CRD in an annotation of limited size.
    site.kube.kubectl("apply", "-f-", input=json.dumps(crd.definition(Runner)))
    site.kube.install(crd.definition(Runner))
    return site.objects("typed.example.com/v1", "Runner")


def test_what_is_declared_is_checked_by_the_api_server(site, runners):
    def refusal(name="b", **spec):
        answer = site.kube.call(
            "POST", f"{runners.path}?fieldValidation=Strict", runners.manifest(name, **spec)
        )
        assert not answer.ok
        return answer.text

    def pod(**container):
        return {"spec": {"containers": [{"name": "a", **container}]}}

    exact = pod(resources={"limits": {"cpu": 1, "memory": "1Gi"}, "requests": {"cpu": 0.5}})
    exact["spec"]["volumes"] = [{"name": "v", "emptyDir": {"sizeLimit": 1000}}]
    spec = decode(Runner, runners.create("a", template=exact, timeout=None, reserve=0)).spec
    assert spec.template.spec.containers[0].resources.requests == {"cpu": "0.5"}
    assert spec.template.spec.volumes[0].empty_dir.size_limit == "1000"
    assert (spec.timeout, spec.reserve) == (None, Decimal(0))
    assert decode(Runner, runners.create("default")).spec.timeout == 30

    assert "imagee" in refusal(template=pod(imagee="a"))
    assert "containers[0].name: Required" in refusal(template={"spec": {"containers": [{}]}})
    assert "limits.cpu" in refusal(template=pod(resources={"limits": {"cpu": "lots"}}))
    assert "Duplicate value" in refusal(ports=[{"name": "a"}, {"name": "a", "number": 1}])
    assert "least is above most" in refusal(range={"least": 10})
    assert "too many" in refusal(range={"most": 100})
    assert "that name is reserved" in refusal("reserved")
    assert "reserve" in refusal(reserve="-1")
    moved = site.kube.call("PATCH", f"{runners.path}/a", {"spec": {"region": "west"}})
    assert "it cannot change" in moved.text


THEIRS = """
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: octopi.theirs.example.com}
spec:
  group: theirs.example.com
  scope: Cluster
  names: {kind: Octopus, plural: octopi}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          description: 'Quotes \"\"\" and a backslash \\ stay text.'
          properties:
            spec:
              type: object
              required: [podIP, arms]
              properties:
                podIP: {type: string}
                pg_hba: {type: string}
                arms: {type: integer, default: 8}
                from: {type: string, enum: [=, "!="]}
                x-port: {x-kubernetes-int-or-string: true}
                schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
                dens:
                  type: array
                  items: {type: object, properties: {s3Bucket: {type: string}}}
            status:
              type: object
              required: [seenAt]
              properties: {seenAt: {type: string, format: date-time}}
"""


def test_an_imported_crd_reads_and_writes_its_objects_as_they_are(site, tmp_path):
    (file := tmp_path / "theirs.yaml").write_text(THEIRS)
    (tmp_path / "octopi.py").write_text(site.command("import-crd", file))
    octopus = loading.function(f"{tmp_path / 'octopi.py'}:Octopus")
    assert (octopus.__kind__.path, octopus.__external__) == ("theirs.example.com/v1/octopi", True)
    site.kube.install(yaml.safe_load(THEIRS.replace("[=,", '["=",')))

    spec = {
        "podIP": "a",
        "pg_hba": "b",
        "from": "=",
        "x-port": 1,
        "schema": {"a": 1},
        "dens": [{"s3Bucket": "b"}],
    }
    head = {"apiVersion": "theirs.example.com/v1", "kind": "Octopus"}
    body = head | {"metadata": {"name": site.name}, "spec": spec}
    read = decode(octopus, site.kube.create("/apis/theirs.example.com/v1/octopi", body))
    assert (read.spec.pod_ip, read.spec.arms, read.spec.dens[0].s3_bucket) == ("a", 8, "b")
    assert not read.spec.model_extra and read.to_document()["spec"] == spec | {"arms": 8}
    assert type(read.spec)(pod_ip="b").to_document() == {"podIP": "b"}


@pytest.mark.parametrize(
    ("text", "version", "said"),
    [
        ("{apiVersion: v1, kind: Pod, metadata: {name: a}}", None, "holds no CRD"),
        (THEIRS, "v2", "no version v2, but v1"),
        (THEIRS.replace("versions:", "others:"), None, "not a complete CRD"),
        (THEIRS.replace("Cluster", "cluster"), None, "not a complete CRD"),
    ],
)
def test_what_cannot_be_imported_gets_its_cause(tmp_path, text, version, said):
    (file := tmp_path / "theirs.yaml").write_text(text)
    with pytest.raises(SetupError, match=said):
        crd_import.source_for(file, version)


def test_a_kind_may_have_the_name_of_something_that_is_imported(tmp_path):
    (file := tmp_path / "theirs.yaml").write_text(THEIRS.replace("Octopus", "Model"))
    (tmp_path / "models.py").write_text(crd_import.source_for(file, None))
    assert loading.function(f"{tmp_path / 'models.py'}:ModelKind").__kind__.name == "Model"
