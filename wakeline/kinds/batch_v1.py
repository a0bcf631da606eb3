"""The kinds of batch/v1.

`make kinds` writes this file, from the `kubernetes` package.
"""

from kubernetes import client
from pydantic import Field

from wakeline._internal.models.typed_kind import TypedKind


class CronJob(TypedKind, group="batch", version="v1"):
    spec: client.V1CronJobSpec
    status: client.V1CronJobStatus = Field(default_factory=client.V1CronJobStatus)


class Job(TypedKind, group="batch", version="v1"):
    spec: client.V1JobSpec
    status: client.V1JobStatus = Field(default_factory=client.V1JobStatus)
