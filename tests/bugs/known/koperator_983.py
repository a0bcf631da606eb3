"""The filter that deletes a user's ACLs has no pattern type, so the user can never be deleted."""

from typing import Annotated

from pydantic import Field

from wakeline import Context, Controller, Model, Poll, Resource, Status, query, testing

REPORT = "https://github.com/banzaicloud/koperator/issues/983"
SAMPLE = {"apiVersion": "example.com/v1", "kind": "KafkaUser", "metadata": {"name": "main"}}
SAMPLES = [SAMPLE | {"spec": {"readTopics": ["orders"]}}]


class Spec(Model):
    read_topics: list[Annotated[str, Field(pattern=r"^[a-zA-Z0-9._-]{1,249}$")]] = Field(
        default_factory=list
    )


class KafkaUser(Resource, group="example.com", version="v1"):
    spec: Spec
    status: Status


class Acls:
    @query
    async def topics(self, principal: str) -> list[str]: ...
    async def grant(self, principal: str, topic: str) -> None: ...
    async def delete(self, principal: str, topic: str | None, pattern_type: str | None) -> None: ...


class FakeAcls:
    def __init__(self) -> None:
        self.acls: set[tuple[str, str]] = set()

    def topics(self, principal: str) -> list[str]:
        return sorted(topic for owner, topic in self.acls if owner == principal)

    def grant(self, principal: str, topic: str) -> None:
        self.acls.add((principal, topic))

    def delete(self, principal: str, topic: str | None, pattern_type: str | None) -> None:
        if pattern_type is None:
            raise EOFError("the broker closed the connection")
        self.acls -= {(principal, each) for each in self.topics(principal) if topic in (None, each)}

    def inventory(self) -> list[str]:
        return sorted(f"{principal} {topic}" for principal, topic in self.acls)


def principal(user: KafkaUser) -> str:
    return f"User:{user.metadata.namespace}.{user.metadata.name}"


def make(fixed: bool) -> Controller:
    controller = Controller(KafkaUser, services={Acls: Acls()}, fakes={Acls: FakeAcls})

    @controller.reconcile
    async def reconcile(user: KafkaUser, ctx: Context) -> Poll:
        acls, wanted = ctx.service(Acls), set(user.spec.read_topics)
        granted = set(await acls.topics(principal(user)))
        for topic in sorted(granted - wanted):
            await acls.delete(principal(user), topic, "literal")
        for topic in sorted(wanted - granted):
            await acls.grant(principal(user), topic)
        ctx.set_condition("Ready", True, "Granted")
        return Poll(after=300)

    @controller.finalize
    async def finalize(user: KafkaUser, ctx: Context) -> None:
        if await ctx.service(Acls).topics(principal(user)):
            await ctx.service(Acls).delete(principal(user), None, "literal" if fixed else None)

    return controller


def check(*controllers) -> None:
    ending = testing.simulate([*SAMPLES, testing.deleted(SAMPLE)], *controllers, allow_failure=True)
    assert ending.get(KafkaUser, "main") is None
