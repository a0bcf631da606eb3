"""A Backup runs one Job against a Database, and keeps the result."""

from typing import Annotated, Literal

from kubernetes import client as k8s
from pydantic import AwareDatetime, Field

from wakeline import Context, Controller, Metadata, Model, ReconcileError, Resource, Rule, Status
from wakeline.kinds import Job

SAMPLES = [
    {
        "apiVersion": "data.example.com/v1",
        "kind": "Database",
        "metadata": {"name": "orders"},
        "spec": {"host": "orders.db.example.com"},
    },
    {
        "apiVersion": "data.example.com/v1",
        "kind": "Backup",
        "metadata": {"name": "before-upgrade"},
        "spec": {"database": "orders"},
    },
]


class DatabaseSpec(Model):
    host: str
    port: int = 5432


class Database(Resource, group="data.example.com", version="v1"):
    spec: DatabaseSpec


class BackupSpec(Model):
    database: Annotated[
        str,
        Field(pattern=r"^[a-z0-9][-.a-z0-9]*$", max_length=253),
        Rule("self == oldSelf", "make another Backup instead"),
    ]


class BackupStatus(Status):
    phase: Literal["Pending", "Running", "Succeeded", "Failed"] = "Pending"
    finished_at: AwareDatetime | None = None


class Backup(Resource, group="data.example.com", version="v1"):
    spec: BackupSpec
    status: BackupStatus


def dump_job(backup: Backup, database: Database) -> Job:
    names, server = backup.metadata, database.spec
    args = [
        f"--host={server.host}",
        f"--port={server.port}",
        f"--to={names.namespace}/{names.name}",
    ]
    container = k8s.V1Container(name="dump", image="database-dump:2.1", args=args)
    pod = k8s.V1PodSpec(restart_policy="Never", containers=[container])
    spec = k8s.V1JobSpec(backoff_limit=2, template=k8s.V1PodTemplateSpec(spec=pod))
    return Job(metadata=Metadata(name=names.name), spec=spec)


async def advance(backup: Backup, ctx: Context) -> None:
    job = await ctx.get(Job, backup.metadata.name, fresh=True)
    if job and not job.is_owned_by(backup):
        raise ReconcileError("another Job has this name", reason="NameTaken")
    if job is None:
        if backup.status.phase == "Running":  # The Job was deleted, and must not run again.
            backup.status.phase = "Failed"
            return
        database = await ctx.get(Database, backup.spec.database)
        if database is None or database.metadata.deletion_timestamp:
            return
        job = await ctx.create(dump_job(backup, database))
    holding = {each.type for each in job.status.conditions or () if each.status == "True"}
    if "Complete" in holding:
        backup.status.phase = "Succeeded"
    else:
        backup.status.phase = "Failed" if "Failed" in holding else "Running"


async def reconcile(backup: Backup, ctx: Context) -> None:
    if len(backup.metadata.name) > 63:
        raise ReconcileError("the name is too long for a Job", reason="NameTooLong")
    status = backup.status
    if status.phase in ("Pending", "Running"):
        await advance(backup, ctx)
    if status.phase in ("Succeeded", "Failed"):
        status.finished_at = status.finished_at or ctx.now()
    reason = "WaitingForDatabase" if status.phase == "Pending" else status.phase
    ctx.set_condition("Ready", status.phase == "Succeeded", reason)


def make() -> Controller:
    backups = Controller(Backup, owns=[Job])
    backups.watches(Database, named_by="spec.database")
    backups.reconcile(reconcile)
    return backups
