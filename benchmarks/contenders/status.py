"""The status that Wakeline writes. The others write it too, to give the API server equal work."""

import secrets
from datetime import UTC, datetime


def active() -> dict[str, object]:
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    ready = {"type": "Ready", "status": "True", "reason": "Running", "message": ""}
    return {
        "phase": "Active",
        "observedGeneration": 1,
        "conditions": [ready | {"observedGeneration": 1, "lastTransitionTime": now}],
        "lastUpdateTime": now,
        "server": {"id": secrets.token_hex(8), "state": "running"},
        "host": "default",
    }
