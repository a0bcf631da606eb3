"""A Broker is a virtual host of a messaging service, and a Topic lives on the one it names."""

from pydantic import Field

from wakeline import Context, Controller, Model, Poll, Resource, Status, query

API = "messaging.example.com/v1"
SAMPLES = [
    {"apiVersion": API, "kind": "Broker", "metadata": {"name": "main"}},
    {"apiVersion": API, "kind": "Topic", "metadata": {"name": "sales"}, "spec": {"broker": "main"}},
]


class Broker(Resource, group="messaging.example.com", version="v1"):
    status: Status


class TopicSpec(Model):
    broker: str = Field(pattern=r"^[a-z0-9][-.a-z0-9]*$", max_length=253)
    retention_hours: int = Field(default=24, ge=1, le=720)


class Topic(Resource, group="messaging.example.com", version="v1"):
    spec: TopicSpec
    status: Status


class Messaging:
    async def put_host(self, host: str) -> None: ...
    async def drop_host(self, host: str) -> bool:
        """Return False while it has topics."""

    @query
    async def hosts_with(self, topic: str) -> list[str]: ...
    async def put_topic(self, host: str, topic: str, hours: int) -> bool:
        """Return False if there is no such host."""

    async def drop_topic(self, host: str, topic: str) -> None: ...


class FakeMessaging:
    def __init__(self) -> None:
        self.hosts: dict[str, dict[str, int]] = {}

    async def put_host(self, host: str) -> None:
        self.hosts.setdefault(host, {})

    async def drop_host(self, host: str) -> bool:
        if not self.hosts.get(host):
            self.hosts.pop(host, None)
        return host not in self.hosts

    async def hosts_with(self, topic: str) -> list[str]:
        return sorted(host for host, topics in self.hosts.items() if topic in topics)

    async def put_topic(self, host: str, topic: str, hours: int) -> bool:
        if host in self.hosts:
            self.hosts[host][topic] = hours
        return host in self.hosts

    async def drop_topic(self, host: str, topic: str) -> None:
        self.hosts.get(host, {}).pop(topic, None)

    def inventory(self) -> list[str]:
        return sorted(f"{host} {sorted(topics.items())}" for host, topics in self.hosts.items())


def key(obj: Resource) -> str:
    return f"{obj.metadata.namespace}/{obj.metadata.name}"


async def open_broker(broker: Broker, ctx: Context) -> None:
    await ctx.service(Messaging).put_host(key(broker))
    ctx.set_condition("Ready", True, "Open")


async def close_broker(broker: Broker, ctx: Context) -> Poll | None:
    if await ctx.service(Messaging).drop_host(key(broker)):
        return None
    ctx.set_condition("Ready", False, "Draining", "its topics are being removed")
    return Poll(after=5, pending=True)


async def remove_topic(topic: Topic, ctx: Context, keep: str | None = None) -> None:
    for host in await ctx.service(Messaging).hosts_with(key(topic)):
        if host != keep:
            await ctx.service(Messaging).drop_topic(host, key(topic))


async def place_topic(topic: Topic, ctx: Context) -> Poll | None:
    broker = await ctx.get(Broker, topic.spec.broker)
    host = key(broker) if broker and not broker.metadata.deletion_timestamp else None
    await remove_topic(topic, ctx, keep=host)
    hours = topic.spec.retention_hours
    if host and await ctx.service(Messaging).put_topic(host, key(topic), hours):
        ctx.set_condition("Ready", True, "Created")
        return None
    ctx.set_condition("Ready", False, "WaitingForBroker", f"{topic.spec.broker} is not open")
    return Poll(after=10, pending=True) if host else None


def make() -> list[Controller]:
    outside = {"services": {Messaging: Messaging()}, "fakes": {Messaging: FakeMessaging}}
    brokers, topics = Controller(Broker, **outside), Controller(Topic, **outside)
    brokers.reconcile(open_broker)
    brokers.finalize(close_broker)
    topics.watches(Broker, named_by="spec.broker")
    topics.reconcile(place_topic)
    topics.finalize(remove_topic)
    return [brokers, topics]
