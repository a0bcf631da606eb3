"""A controller for the purpose of each example in kopf's repository, under that one's number.

Run one at a time, as in `wakeline up --controller examples/from_kopf/counterparts.py:daemon`.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import timedelta

from kubernetes.client import V1Container, V1PodSpec
from prometheus_client import Gauge
from pydantic import AwareDatetime, Field

from wakeline import (
    Context,
    Controller,
    Denied,
    Metadata,
    Model,
    PermanentError,
    Poll,
    ReconcileError,
    Requeue,
    Resource,
    Status,
    WebhookContext,
    generation_changed,
    query,
)
from wakeline.kinds import ConfigMap, Pod


class SampleSpec(Model):
    word: str = "hello"
    items: list[str] = Field(default_factory=list)
    owner: str | None = None


class SampleStatus(Status):
    message: str | None = None
    seen: list[str] = Field(default_factory=list)
    quiet_since: AwareDatetime | None = None


class Sample(Resource, group="kopf.example.com", version="v1"):
    spec: SampleSpec
    status: SampleStatus


# 01, 06, 09 and 12. Replicas, tests and embedding need nothing of the controller.
minimal = Controller(Sample, name="minimal")


@minimal.reconcile
async def greet(sample: Sample, ctx: Context) -> None:
    sample.status.message = f"{sample.spec.word}, world"


# 02
children = Controller(Sample, name="children", owns=[Pod])


@children.reconcile
async def run_a_pod(sample: Sample, ctx: Context) -> None:
    if not await ctx.children(Pod):
        container = V1Container(name="main", image="busybox:1", args=["echo", sample.spec.word])
        names = Metadata(generate_name=f"{sample.metadata.name}-")
        await ctx.create(Pod(metadata=names, spec=V1PodSpec(containers=[container])))
    sample.status.seen = [pod.metadata.uid for pod in await ctx.children(Pod)]


# 03
errors = Controller(Sample, name="errors")


@errors.reconcile
async def fail_at_first(sample: Sample, ctx: Context) -> None:
    if sample.spec.word == "hopeless":
        raise PermanentError("no retry can help")
    ctx.state["tries"] = ctx.state.get("tries", 0) + 1
    if ctx.state["tries"] < 3:
        raise ReconcileError("not yet")
    sample.status.message = "it has worked"


# 04
events = Controller(Sample, name="events")


@events.reconcile
async def tell(sample: Sample, ctx: Context) -> None:
    if sample.status.observed_generation is None:
        ctx.event("Welcome", "It is seen for the first time")
        ctx.event("Careful", "This one is a warning", warning=True)


# 05. A reconcile is not told what has changed, so the status keeps what it has acted on.
changes = Controller(Sample, name="changes")


@changes.reconcile
async def note_a_change(sample: Sample, ctx: Context) -> None:
    if sample.status.message != sample.spec.word:
        ctx.log(f"the word went from {sample.status.message} to {sample.spec.word}")
        sample.status.message = sample.spec.word


@changes.finalize
async def note_the_end(sample: Sample, ctx: Context) -> None:
    ctx.log("it is deleted")


# 07
steps = Controller(Sample, name="steps")


@steps.reconcile
async def handle_each_item(sample: Sample, ctx: Context) -> None:
    for item in sample.spec.items:
        if item not in sample.status.seen:
            ctx.log(f"handled {item}")
            sample.status.seen.append(item)
            await ctx.save()  # A later item's failure does not repeat this one.


# 08. For every single state of an object, read `wakeline log export` instead.
watching = Controller(Sample, name="watching")
watching.watches(ConfigMap)


@watching.reconcile
async def list_configmaps(sample: Sample, ctx: Context) -> None:
    found = await ctx.list(ConfigMap, namespace=sample.metadata.namespace)
    sample.status.seen = [each.metadata.name for each in found]


# 10
built_in = Controller(Pod, name="built-in", writes=[Pod])


@built_in.reconcile
async def end_after_30_seconds(pod: Pod, ctx: Context) -> Requeue | None:
    if "short-lived" not in pod.metadata.labels or not pod.metadata.creation_timestamp:
        return None
    if (due := pod.metadata.creation_timestamp + timedelta(seconds=30)) > ctx.now():
        return Requeue(at=due)
    await ctx.delete(pod)
    return None


# 11
filtering = Controller(Sample, name="filtering")
filtering.filter_updates(Sample, generation_changed)


@filtering.reconcile
async def only_if_wanted(sample: Sample, ctx: Context) -> None:
    if sample.metadata.labels.get("wanted") == "yes":
        sample.status.message = sample.spec.word


# 13
CLIENTS = Gauge("sample_open_clients", "Clients that are open.")


class Client:
    @query
    def motto(self) -> str:
        return "from an open client"


@asynccontextmanager
async def open_client() -> AsyncIterator[Client]:
    with CLIENTS.track_inprogress():
        yield Client()


hooks = Controller(Sample, name="hooks", services={Client: open_client})


@hooks.reconcile
async def ask_the_client(sample: Sample, ctx: Context) -> None:
    sample.status.message = await ctx.call(ctx.service(Client).motto)


# 14. Each turn of the daemon's loop is a reconcile. It ends when the object is deleted.
daemon = Controller(Sample, name="daemon")


@daemon.reconcile
async def accompany(sample: Sample, ctx: Context) -> Poll | None:
    born = sample.metadata.creation_timestamp or ctx.now()
    if ctx.now() - born >= timedelta(seconds=30):
        sample.status.message = "finished"
        return None
    ctx.state["pings"] = ctx.state.get("pings", 0) + 1
    ctx.event("Ping", sample.spec.word)
    return Poll(after=5)


# 15
timer = Controller(Sample, name="timer")


@timer.reconcile
async def tick_once_idle(sample: Sample, ctx: Context) -> Requeue | Poll:
    status = sample.status
    if status.quiet_since is None or status.observed_generation != sample.metadata.generation:
        status.quiet_since = ctx.now()
    if (idle_from := status.quiet_since + timedelta(seconds=5)) > ctx.now():
        return Requeue(at=idle_from)
    ctx.state["ticks"] = ctx.state.get("ticks", 0) + 1
    ctx.event("Tick", sample.spec.word)
    return Poll(after=2)


# 16
indexing = Controller(Sample, name="indexing")
indexing.watches(Pod)


@indexing.reconcile
async def list_running_pods(sample: Sample, ctx: Context) -> None:
    running = await ctx.list(Pod, fields={"status.phase": "Running"})
    sample.status.seen = [pod.metadata.name for pod in running]


# 17
admission = Controller(Sample, name="admission", reads=[ConfigMap])
admission.reconcile(greet)


@admission.default
def fill_in_the_owner(sample: Sample) -> None:
    sample.spec.owner = sample.spec.owner or sample.metadata.namespace


@admission.validate
async def refuse_banned_words(sample: Sample, old: Sample | None, ctx: WebhookContext) -> list[str]:
    banned = await ctx.get(ConfigMap, "banned")
    if banned and sample.spec.word in banned.data:
        raise Denied(f"{sample.spec.word} is banned")
    return [] if sample.spec.items else ["it has no items"]


# 99
together = Controller(Sample, name="together", owns=[Pod], services={Client: open_client})
together.finalize(note_the_end)


@together.reconcile
async def do_it_all(sample: Sample, ctx: Context) -> None:
    for part in (fail_at_first, tell, run_a_pod, ask_the_client):
        await part(sample, ctx)
