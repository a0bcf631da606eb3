"""Each example and built-in controller, explored from one manifest."""

from pathlib import Path

import pytest
import yaml

from wakeline import testing
from wakeline.runtime import loading

EXAMPLES = Path(__file__).parents[2] / "examples"
JOB = "{spec: {template: {spec: {containers: [{name: main, image: 'busybox:1'}]}}}}"
MANIFESTS = {
    "at": (EXAMPLES / "at.yaml").read_text(),
    "vm": (EXAMPLES / "vm.yaml").read_text(),
    "buckets": "{apiVersion: s3.example.com/v1, kind: Bucket, metadata: {name: a}, spec: {}}",
    "configmaps": """
apiVersion: v1
kind: ConfigMap
metadata: {name: a, labels: {name: ada}}
data: {namespace: other, secretData: marker-password}
""",
    "cronjob": f"""
apiVersion: batch.example.com/v1
kind: CronJob
metadata: {{name: a}}
spec: {{schedule: {{minute: "*/5"}}, jobTemplate: {JOB}}}
""",
    "database_users/controller": """
{apiVersion: db.example.com/v1, kind: DatabaseUser, metadata: {name: a}}
""",
    "hello": "{apiVersion: example.com/v1, kind: Hello, metadata: {name: a}, spec: {message: a}}",
    "memcached": """
apiVersion: cache.example.com/v1alpha1
kind: Memcached
metadata: {name: a}
spec: {size: 2}
""",
    "replicator": """
apiVersion: v1
kind: Secret
metadata: {name: registry, namespace: source}
stringData: {password: marker-password}
---
apiVersion: secrets.example.com/v1
kind: ReplicatedSecret
metadata: {name: a}
spec: {source: {namespace: source, name: registry}}
""",
    "widgets": "{apiVersion: data.my.domain/v1alpha1, kind: Widget, metadata: {name: a}}",
}


def controllers(name):
    return loading.load([name if name in ("at", "vm") else str(EXAMPLES / f"{name}.py")])


def test_no_example_is_left_out():
    files = [*EXAMPLES.glob("*.py"), *EXAMPLES.glob("*/controller.py")]
    names = {str(each.relative_to(EXAMPLES).with_suffix("")) for each in files}
    assert names == MANIFESTS.keys() - {"at", "vm"}


@pytest.mark.filterwarnings("ignore::wakeline.testing.SimulationWarning")
@pytest.mark.parametrize("name", MANIFESTS)
def test_it_raises_no_alarm(name):
    runs = 45 if name == "cronjob" else 120  # Each of its runs makes several Jobs.
    steps = list(yaml.safe_load_all(MANIFESTS[name]))
    assert testing.explore(steps, *controllers(name), max_runs=runs) == runs


def test_a_cronjob_keeps_its_history_limit_under_faults():
    steps, [cronjobs] = [yaml.safe_load(MANIFESTS["cronjob"])], controllers("cronjob")
    ending = testing.simulate(steps, cronjobs, until="32m")
    names = [name for _, resource, _, name in ending.objects if resource == "batch/v1/jobs"]
    assert names == [f"a-{1767225600 + minute * 60}" for minute in (20, 25, 30)]
    assert testing.explore(steps, cronjobs, until="22m", derive=False, max_runs=50) == 50
