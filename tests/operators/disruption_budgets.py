"""A Deployment with several replicas gets the PodDisruptionBudget that its annotation asks for."""

import re

from kubernetes import client as k8s

from wakeline import Context, Controller, Metadata
from wakeline.kinds import Deployment, PodDisruptionBudget

ANNOTATION = "budgets.example.com/max-unavailable"
SAMPLES = [
    {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": "search", "annotations": {ANNOTATION: "1"}},
        "spec": {
            "replicas": 3,
            "selector": {"matchLabels": {"app": "search"}},
            "template": {
                "metadata": {"labels": {"app": "search"}},
                "spec": {"containers": [{"name": "search", "image": "search:3.2"}]},
            },
        },
    }
]


def parse(text: str) -> int | str | None:
    if re.fullmatch(r"[0-9]{1,6}", text):
        return int(text)
    return text if re.fullmatch(r"(100|[1-9]?[0-9])%", text) else None


async def protect(deployment: Deployment, ctx: Context) -> None:
    asked = deployment.metadata.annotations.get(ANNOTATION)
    limit = None if asked is None else parse(asked)
    if asked is not None and limit is None:
        ctx.event("InvalidBudget", f"{ANNOTATION} must be a count or a percentage", warning=True)
    # A budget for a single replica protects nothing, or blocks every drain.
    if limit is not None and (deployment.spec.replicas or 0) > 1:
        named = Metadata(name=deployment.metadata.name)
        spec = k8s.V1PodDisruptionBudgetSpec(
            max_unavailable=limit, selector=deployment.spec.selector
        )
        await ctx.ensure(PodDisruptionBudget(metadata=named, spec=spec))
    await ctx.prune()


def make() -> Controller:
    budgets = Controller(Deployment, name="budgets", owns=[PodDisruptionBudget])
    budgets.reconcile(protect)
    return budgets
