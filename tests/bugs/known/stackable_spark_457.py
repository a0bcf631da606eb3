"""A finished application is submitted again once its Job has been cleaned away."""

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Rule, Status, testing
from wakeline.kinds import Job

REPORT = "https://github.com/stackabletech/spark-k8s-operator/issues/457"
IMAGE = r"^[a-z][a-z0-9/-]*(:[a-z0-9]([a-z0-9.-]{0,30}[a-z0-9])?)?$"
SAMPLES = [
    {
        "apiVersion": "spark.stackable.tech/v1alpha1",
        "kind": "SparkApplication",
        "metadata": {"name": "pi"},
        "spec": {"image": "spark:3.4.2", "mainFile": "pi.py"},
    }
]


class ApplicationSpec(Model, rules=[Rule("self == oldSelf", "an application cannot change")]):
    image: str = Field(pattern=IMAGE)
    main_file: str = Field(min_length=1)


class ApplicationStatus(Status):
    phase: str = "Pending"


class SparkApplication(Resource, group="spark.stackable.tech", version="v1alpha1"):
    spec: ApplicationSpec
    status: ApplicationStatus


def make(fixed: bool) -> Controller:
    controller = Controller(SparkApplication, owns=[Job])

    @controller.reconcile
    async def reconcile(app: SparkApplication, ctx: Context) -> None:
        if not (fixed and app.status.phase in ("Succeeded", "Failed")):
            container = {"name": "submit", "image": app.spec.image, "args": [app.spec.main_file]}
            pod = {"restartPolicy": "Never", "containers": [container]}
            spec = {"ttlSecondsAfterFinished": 600, "template": {"spec": pod}}
            job = await ctx.ensure(Job(metadata=Metadata(name=app.metadata.name), spec=spec))
            ended = {each.type for each in job.status.conditions or [] if each.status == "True"}
            if "Complete" in ended:
                app.status.phase = "Succeeded"
            else:
                app.status.phase = "Failed" if "Failed" in ended else "Running"
        ctx.set_condition("Ready", app.status.phase == "Succeeded", app.status.phase)

    return controller


def check(*controllers) -> None:
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "pi"}}
    steps = [*SAMPLES, testing.settled(), testing.deleted(job)]
    assert not testing.simulate(steps, *controllers).all(Job)
