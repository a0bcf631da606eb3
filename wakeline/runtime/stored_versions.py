"""Rewriting a kind's objects in its hub version, so that the CRD can drop the earlier ones."""

from typing import Any

from wakeline.controller import Controller
from wakeline.errors import ApiError, SetupError
from wakeline.kube.cluster import Cluster
from wakeline.runtime.webhooks.registration import CRDS


async def upgrade(cluster: Cluster, controller: Controller[Any]) -> int:
    """Returns how many objects there are. It can be run again after any failure."""
    kind, name = controller.kind, str(controller.kind)
    crd = await cluster.get(CRDS, "", name)
    versions = crd["spec"]["versions"] if crd else []
    if crd is None or kind.version not in (each["name"] for each in versions if each["storage"]):
        raise SetupError(f"{name} does not store {kind.version}: install the new CRD first")
    objects = await cluster.list_metadata(kind.path, "")
    for each in objects:
        try:  # The API server stores even an unchanged object in today's version.
            await cluster.patch(kind.path, each.get("namespace", ""), each["name"], {})
        except ApiError as error:
            if error.status != 404:
                place = "/".join(filter(None, (each.get("namespace"), each["name"])))
                remedy = "Fix that, and run this again"
                raise SetupError(f"cannot rewrite {place}: {error}. {remedy}") from None
    unchanged = {"resourceVersion": crd["metadata"]["resourceVersion"]}
    stored = {"metadata": unchanged, "status": {"storedVersions": [kind.version]}}
    await cluster.patch_status(CRDS, "", name, stored)
    return len(objects)
