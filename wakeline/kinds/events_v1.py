"""The kinds of events.k8s.io/v1.

`make kinds` writes this file, from the `kubernetes` package.
"""

from datetime import datetime

from kubernetes import client

from wakeline._internal.models.typed_kind import TypedKind


class Event(TypedKind, group="events.k8s.io", version="v1"):
    action: str | None = None
    deprecated_count: int | None = None
    deprecated_first_timestamp: datetime | None = None
    deprecated_last_timestamp: datetime | None = None
    deprecated_source: client.V1EventSource | None = None
    event_time: datetime | None = None
    note: str | None = None
    reason: str | None = None
    regarding: client.V1ObjectReference | None = None
    related: client.V1ObjectReference | None = None
    reporting_controller: str | None = None
    reporting_instance: str | None = None
    series: client.EventsV1EventSeries | None = None
    type: str | None = None
