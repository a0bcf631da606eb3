"""Removing a reference to an Elasticsearch in another namespace leaves Kibana's user there."""

from base64 import b64encode

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Status, testing
from wakeline.kinds import Secret

REPORT = "https://github.com/elastic/cloud-on-k8s/pull/2679"
NAME = r"^[a-z]([a-z0-9-]{0,38}[a-z0-9])?$"
GROUP = {"apiVersion": "k8s.elastic.co/v1", "metadata": {"name": "quickstart"}}
KIBANA = GROUP | {"kind": "Kibana", "spec": {"elasticsearchRef": {"name": "quickstart"}}}
SAMPLES = [GROUP | {"kind": "Elasticsearch"}, KIBANA]


class Elasticsearch(Resource, group="k8s.elastic.co", version="v1"):
    status: Status


class Reference(Model):
    name: str = Field(pattern=NAME)
    namespace: str | None = Field(default=None, pattern=NAME)


class KibanaSpec(Model):
    elasticsearch_ref: Reference | None = None


class Kibana(Resource, group="k8s.elastic.co", version="v1"):
    spec: KibanaSpec
    status: Status


async def remove_users(kibana: Kibana, ctx: Context, within: str | None, keep: str | None) -> None:
    labels = {"kibana": kibana.metadata.name, "home": kibana.metadata.namespace}
    for user in await ctx.list(Secret, labels=labels, fresh=True):
        if within in (None, user.metadata.namespace) and user.metadata.namespace != keep:
            await ctx.delete(user)


def kibana_of(user: Secret) -> list[tuple[str, str]]:
    return [(user.metadata.labels["home"], user.metadata.labels["kibana"])]


def make(fixed: bool) -> Controller:
    controller = Controller(Kibana, writes=[Secret])
    controller.watches(Elasticsearch, named_by="spec.elasticsearchRef")
    controller.watches(Secret, kibana_of, selector="kibana,home")

    @controller.reconcile
    async def reconcile(kibana: Kibana, ctx: Context) -> None:
        name, home, ref = (
            kibana.metadata.name,
            kibana.metadata.namespace,
            kibana.spec.elasticsearch_ref,
        )
        there, keep = (ref and ref.namespace) or home, None
        if ref and await ctx.get(Elasticsearch, ref.name, namespace=there):
            labels = {"kibana": name, "home": home, "cluster": ref.name}
            named = Metadata(name=f"{home}.{name}.kibana-user", namespace=there, labels=labels)
            await ctx.ensure(Secret(metadata=named, data={"roles": b64encode(b"kibana").decode()}))
            keep = there
        await remove_users(kibana, ctx, None if fixed or ref else home, keep)
        is_ready = bool(keep) or ref is None
        ctx.set_condition("Ready", is_ready, "Reconciled" if is_ready else "ClusterMissing")

    @controller.finalize
    async def clean_up(kibana: Kibana, ctx: Context) -> None:
        await remove_users(kibana, ctx, None, None)

    return controller


def check(*controllers) -> None:
    place = {"name": "logs", "namespace": "search"}
    cluster, linked = (
        SAMPLES[0] | {"metadata": place},
        KIBANA | {"spec": {"elasticsearchRef": place}},
    )
    assert not testing.simulate([cluster, linked, KIBANA | {"spec": {}}], *controllers).all(Secret)
