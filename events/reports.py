"""What a process says of itself, when it is asked."""

from typing import Literal

from pydantic import ConfigDict, Field

from wakeline._internal.identity import Key
from wakeline.resource import Model

StuckState = Literal["failing", "gave-up", "blocking", "looping", "waiting", "paused"]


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


class ControllerReport(_Part):
    """One controller on one worker."""

    controller: str
    partitions: list[int]
    lag: int
    queued: int
    running: int
    keys: int
    stuck_counts: dict[StuckState, int]
    stuck: list[Stuck]
    """The first few only."""


class HostReport(_Part):
    name: str
    driver: str
    cordoned: bool
    problem: str | None = None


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


class Report(_Part):
    process: str
    problems: dict[str, str]
    watcher: WatcherReport | None = None
    worker: WorkerReport | None = None
    hosts: list[HostReport] = Field(default_factory=list)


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
