"""Writing the status of a VM's request or disk."""

from typing import Any

from wakeline import Context, Resource


async def write(
    resource: Resource, ctx: Context, before: dict[str, Any], after: dict[str, Any]
) -> None:
    """Only what differs is sent. It is refused if the object has changed since it was read."""
    if patch := {x: after.get(x) for x in before | after if before.get(x) != after.get(x)}:
        as_read = {"resourceVersion": resource.metadata.resource_version}
        whole = {"metadata": as_read, "status": patch}
        written = await ctx.patch_subresource(resource, "status", whole)
        resource.metadata.resource_version = written["metadata"]["resourceVersion"]
