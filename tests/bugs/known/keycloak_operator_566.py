"""A StatefulSet that an earlier release gave another selector can never be updated again."""

from pydantic import Field

from wakeline import (
    Context,
    Controller,
    Metadata,
    Model,
    PermanentError,
    Poll,
    Resource,
    Status,
    testing,
)
from wakeline.kinds import StatefulSet

REPORT = "https://github.com/keycloak/keycloak-operator/issues/566"
KEYCLOAK = {
    "apiVersion": "keycloak.example.com/v1",
    "kind": "Keycloak",
    "metadata": {"name": "sso"},
    "spec": {"instances": 1},
}
SAMPLES = [KEYCLOAK]
SERVER_OF = "keycloak.example.com/server-of"


class KeycloakSpec(Model):
    instances: int = Field(default=1, ge=0, le=9)


class Keycloak(Resource, group="keycloak.example.com", version="v1"):
    spec: KeycloakSpec
    status: Status


def servers(name: str, replicas: int, labels: dict[str, str]) -> dict:
    pod = {"containers": [{"name": "keycloak", "image": "keycloak:18"}]}
    return {
        "replicas": replicas,
        "serviceName": name,
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": pod},
    }


def make(fixed: bool) -> Controller:
    keycloaks = Controller(Keycloak, owns=[StatefulSet])

    @keycloaks.reconcile
    async def reconcile(keycloak: Keycloak, ctx: Context) -> Poll | None:
        name, instances = keycloak.metadata.name, keycloak.spec.instances
        if len(name) > 52 or "." in name:
            raise PermanentError(f"{name} cannot be the name of a StatefulSet")
        labels = {SERVER_OF: name}
        found = await ctx.get(StatefulSet, name)
        is_ours = found is not None and found.metadata.labels.get(SERVER_OF) == name
        if fixed and is_ours and found.spec.selector.match_labels != labels:
            # A selector is immutable. The old servers must stop before new ones use the database.
            if found.spec.replicas:
                await ctx.patch(found, {"spec": {"replicas": 0}})
            elif not found.status.replicas:
                await ctx.delete(found)
            ctx.set_condition("Ready", False, "Recreating")
            return Poll(after=5, pending=True)
        wanted = StatefulSet(
            metadata=Metadata(name=name, labels=labels), spec=servers(name, instances, labels)
        )
        current = await ctx.ensure(wanted, adopt=is_ours)
        is_ready = (current.status.ready_replicas or 0) == instances
        ctx.set_condition("Ready", is_ready, "Running" if is_ready else "Scaling")
        return None

    return keycloaks


def check(*controllers) -> None:
    earlier = {
        "apiVersion": "apps/v1",
        "kind": "StatefulSet",
        "metadata": {"name": "sso", "labels": {SERVER_OF: "sso"}},
        "spec": servers("sso", 2, {SERVER_OF: "sso", "team": "identity"}),
    }
    ending = testing.simulate([earlier, KEYCLOAK], *controllers, allow_failure=True)
    assert ending.get(StatefulSet, "sso").spec.replicas == 1, "the StatefulSet was not updated"
