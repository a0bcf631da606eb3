"""Each reconcile gives Ready a new transition time, so the status never stops being written."""

from pydantic import Field

from wakeline import Context, Controller, Model, Poll, Resource, Status, query, testing

REPORT = "https://github.com/Hostzero-GmbH/keycloak-operator/issues/121"
ACTION = {
    "apiVersion": "keycloak.example.com/v1",
    "kind": "RequiredAction",
    "metadata": {"name": "verify-email"},
    "spec": {"enabled": True, "priority": 10},
}
SAMPLES = [ACTION]


class ActionSpec(Model):
    enabled: bool = True
    priority: int = Field(default=0, ge=0)


class RequiredAction(Resource, group="keycloak.example.com", version="v1"):
    spec: ActionSpec
    status: Status


class Keycloak:
    @query
    async def get(self, realm: str, alias: str) -> ActionSpec | None: ...
    async def put(self, realm: str, alias: str, action: ActionSpec) -> None: ...
    async def remove(self, realm: str, alias: str) -> None: ...


class FakeKeycloak:
    def __init__(self) -> None:
        self.actions: dict[str, ActionSpec] = {}

    async def get(self, realm: str, alias: str) -> ActionSpec | None:
        return self.actions.get(f"{realm}/{alias}")

    async def put(self, realm: str, alias: str, action: ActionSpec) -> None:
        self.actions[f"{realm}/{alias}"] = action

    async def remove(self, realm: str, alias: str) -> None:
        self.actions.pop(f"{realm}/{alias}", None)

    def inventory(self) -> list[str]:
        return sorted(f"{key} {each.enabled} {each.priority}" for key, each in self.actions.items())


def make(fixed: bool) -> Controller:
    actions = Controller(
        RequiredAction, services={Keycloak: Keycloak()}, fakes={Keycloak: FakeKeycloak}
    )

    @actions.reconcile
    async def reconcile(action: RequiredAction, ctx: Context) -> Poll:
        keycloak, realm = ctx.service(Keycloak), action.metadata.namespace
        found = await keycloak.get(realm, action.metadata.name)
        if found is None or found.model_dump() != action.spec.model_dump():
            await keycloak.put(realm, action.metadata.name, action.spec)
        ctx.set_condition("Ready", True, "Synchronized")
        if not fixed:
            ready = next(each for each in action.status.conditions if each.type == "Ready")
            ready.last_transition_time = ctx.now()
        return Poll(after=300)

    @actions.finalize
    async def finalize(action: RequiredAction, ctx: Context) -> None:
        await ctx.service(Keycloak).remove(action.metadata.namespace, action.metadata.name)

    return actions


def check(*controllers) -> None:
    ending = testing.simulate(SAMPLES, *controllers, until="20m")
    action = ending.get(RequiredAction, "verify-email")
    (ready,) = action.status.conditions
    delay = ready.last_transition_time - action.metadata.creation_timestamp
    assert delay.total_seconds() < 60, "Ready was rewritten, although nothing had changed"
