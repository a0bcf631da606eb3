"""A finished runner is replaced before the listener has lowered the count: the set overscales."""

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Status, testing

REPORT = "https://github.com/actions/actions-runner-controller/pull/3371"
SET = {
    "apiVersion": "actions.github.com/v1alpha1",
    "kind": "EphemeralRunnerSet",
    "metadata": {"name": "ci"},
    "spec": {"replicas": 2, "patchId": 1},
}
SAMPLES = [SET]


class SetSpec(Model):
    replicas: int = Field(default=0, ge=0, le=9)
    patch_id: int = 0
    """The listener changes this each time that it has counted the jobs."""


class SetStatus(Status):
    patch_id: int | None = None


class EphemeralRunnerSet(Resource, group="actions.github.com", version="v1alpha1"):
    spec: SetSpec
    status: SetStatus


class RunnerStatus(Model):
    finished: bool = False


class EphemeralRunner(Resource, group="actions.github.com", version="v1alpha1", external=True):
    status: RunnerStatus = Field(default_factory=RunnerStatus)


def make(fixed: bool) -> Controller:
    sets = Controller(EphemeralRunnerSet, owns=[EphemeralRunner])

    @sets.reconcile
    async def reconcile(pool: EphemeralRunnerSet, ctx: Context) -> None:
        recounted, kept = pool.status.patch_id != pool.spec.patch_id, []
        for runner in await ctx.children(EphemeralRunner):
            if runner.status.finished and (recounted or not fixed):
                await ctx.delete(runner)
            else:
                kept.append((runner.status.finished, runner.metadata.name))
        names = [name for _, name in sorted(kept)]
        slots = [f"{pool.metadata.name}-{slot}" for slot in range(pool.spec.replicas)]
        names += [name for name in slots if name not in names]
        for name in names[: pool.spec.replicas]:
            await ctx.ensure(EphemeralRunner(metadata=Metadata(name=name)))
        await ctx.prune()
        pool.status.patch_id = pool.spec.patch_id
        ctx.set_condition("Ready", True, "Scaled")

    return sets


def check(*controllers) -> None:
    done = {
        "apiVersion": SET["apiVersion"],
        "kind": "EphemeralRunner",
        "metadata": {"name": "ci-0"},
        "status": {"finished": True},
    }
    runners = testing.simulate([SET, done], *controllers).all(EphemeralRunner)
    assert sum(not each.status.finished for each in runners) == 1
