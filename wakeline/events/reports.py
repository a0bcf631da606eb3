"""What a process says of itself, when it is asked."""

from typing import Literal

from pydantic import ConfigDict, Field

from wakeline._internal.objects.identity import Key
from wakeline.resource import Model

StuckState = Literal[
    "failing", "gave-up", "blocking", "looping", "refused", "waiting", "paused", "not-ours"
]


class _Part(Model):
    model_config = ConfigDict(defer_build=True)  # Until somebody asks.


class Stuck(_Part):
    controller: str
    cluster: str
    group: str
    kind: str
    namespace: str
    name: str
    state: StuckState
    attempts: int
    why: str
    """The last error, or what it waits for."""
    next_try: float | None = None
    """In seconds since 1970."""

    def next_try_in_words(self, now: float) -> str:
        if self.state == "paused":
            return "when resumed"
        is_idle = self.state == "blocking" and self.next_try is None
        if is_idle or self.state in ("gave-up", "refused", "not-ours"):
            return "on a change"
        wait = (self.next_try or now) - now
        return f"in {wait:.0f} s" if wait >= 1 else "now"


class ControllerReport(_Part):
    """One controller on one worker."""

    controller: str
    buckets: list[int]
    lag: int
    queued: int
    running: int
    keys: int
    cached: int = 0
    """Objects of owned and watched kinds."""
    stuck_counts: dict[StuckState, int]
    stuck: list[Stuck]
    """The first few only."""


class HostReport(_Part):
    name: str
    driver: str
    cordoned: bool
    problem: str | None = None


class KeptReport(_Part):
    """A server that no VM uses. Wakeline does not remove it."""

    server: str
    """Its host and its id, as `wakeline kept` takes them."""
    namespace: str
    name: str
    """Of the VM that it was made for."""
    state: str
    why: str


class WatchReport(_Part):
    name: str
    problem: str | None = None


class WatcherReport(_Part):
    name: str
    leading: bool
    watches: list[WatchReport]


class WorkerReport(_Part):
    name: str
    peers: list[str]
    """The workers that the store takes for alive."""
    controllers: list[ControllerReport]


class ColumnReport(_Part):
    name: str
    path: str


class KindReport(_Part):
    """A kind that a process's controllers follow, for a reader that lacks their code."""

    group: str
    kind: str
    names: list[str]
    """What kubectl would take for it, and the names of its controllers."""
    controllers: list[str]
    """Those that reconcile it."""
    columns: list[ColumnReport]


class Report(_Part):
    process: str
    problems: dict[str, str]
    watcher: WatcherReport | None = None
    worker: WorkerReport | None = None
    hosts: list[HostReport] = Field(default_factory=list)
    kept: list[KeptReport] = Field(default_factory=list)
    kinds: list[KindReport] = Field(default_factory=list)
    """Only if the question asks for them."""


class StuckPage(_Part):
    """Some of a worker's stuck objects. All of them would not fit into one message."""

    worker: str
    stuck: list[Stuck]
    is_last: bool


class RetryRequest(_Part):
    """`None` is any. Without a name, it is for the objects that are failing."""

    kind: str | None = None
    name: str | None = None
    namespace: str | None = None
    cluster: str | None = None


class RetryAnswer(_Part):
    retried: list[str]
    """The first few only."""
    count: int
    paused: list[Key]
    worker: WorkerReport | None = None
