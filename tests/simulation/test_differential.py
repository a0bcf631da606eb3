"""The same seeded requests go to the API server in memory and to kube-apiserver.

Each must be accepted by both, with the same object and the same owned fields, or refused by both
with the same status. For a longer search, set DIFFERENTIAL_SEEDS.
"""

import json
import os
import random
import re
import secrets
import time
from collections import Counter

import pytest

from tests.simulation.requests import KINDS, Requests, Sample
from tests.support import openapi
from tests.support.waiting import eventually
from wakeline import ApiError
from wakeline._internal.objects.documents import changes
from wakeline._internal.serving import crd
from wakeline.simulation.apiserver.builtin_schemas import KEYWORDS_FILE
from wakeline.simulation.apiserver.cluster import MemoryCluster

REQUESTS = 120
SEEDS = range(int(os.environ.get("DIFFERENTIAL_SEEDS", "1")))

# What the manual lists as left out: the work of admission plugins that a controller never reads.
ONLY_IN_A_REAL_POD = ("priority", "preemptionPolicy", "tolerations")


@pytest.fixture
async def real(plane):
    async with plane.connect() as cluster:
        definition, path = (
            crd.definition(Sample),
            "apiextensions.k8s.io/v1/customresourcedefinitions",
        )
        await cluster.apply(path, "", definition["metadata"]["name"], definition, "test")
        await eventually(lambda: cluster.served(Sample.__kind__.api_version))
        yield cluster


def comparable(document):
    """Without what each server chooses for itself."""
    text = json.dumps(document).replace(document["metadata"]["uid"], "(uid)")
    text = re.sub(r'"(resourceVersion|\w+Timestamp)": "[^"]+"', r'"\1": ""', text)
    text = re.sub(
        r'"nodePort": \d+', '"nodePort": 0', re.sub(r"(10|192)\.\d+\.\d+\.\d+", "(ip)", text)
    )
    document = json.loads(text)
    if document["kind"] == "Pod":
        document["status"].pop("qosClass", None)
        for name in ONLY_IN_A_REAL_POD:
            document["spec"].pop(name, None)
    return document


async def send(cluster, path, namespace, verb, name, arguments):
    """The status of the refusal, or the object as each manager then sees it."""
    try:
        if verb == "create":
            await cluster.create(path, namespace, *arguments)
        elif verb != "delete":
            await getattr(cluster, verb)(path, namespace, name, *arguments)
        elif found := await cluster.get(path, namespace, name):
            await cluster.delete(path, namespace, name, found["metadata"]["uid"])
            if found["metadata"].get("finalizers"):
                await cluster.patch(path, namespace, name, {"metadata": {"finalizers": None}})
    except ApiError as error:
        return {"refused": error.status}, str(error)
    seen = {by: await cluster.get(path, namespace, name, by) for by in ("one", "two")}
    return {by: document and comparable(document) for by, document in seen.items()}, "accepted"


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.__name__)
async def test_both_servers_answer_alike(real, kind, seed):
    path, namespace = kind.__kind__.path, f"t{secrets.token_hex(4)}"
    memory = MemoryCluster("default", {path: kind}, time.time)
    for cluster in (real, memory):
        await cluster.create("v1/namespaces", "", {"metadata": {"name": namespace}})
    requests, answers = Requests(kind, random.Random(f"{path} {seed}")), Counter()
    for number in range(REQUESTS):
        request = requests.next()
        expected, said = await send(real, path, namespace, *request)
        got, our_words = await send(memory, path, namespace, *request)
        different = list(changes(expected, got))
        assert not different, f"request {number}: {request}\n{said}\n{our_words}\n{different}"
        answers[expected.get("refused", "accepted")] += 1
    assert answers["accepted"] > REQUESTS / 5 and answers[422] and answers[409], answers


def test_the_keywords_are_those_of_the_real_servers_openapi(plane):
    assert openapi.as_text(openapi.keywords(plane)) == KEYWORDS_FILE.read_text(), "run make openapi"
