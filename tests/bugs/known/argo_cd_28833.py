"""An Application whose name renders empty passes validation, and holds up those after it."""

import re

from wakeline import (
    Context,
    Controller,
    Metadata,
    Model,
    Resource,
    Status,
    testing,
)

REPORT = "https://github.com/argoproj/argo-cd/pull/28833"
SAMPLES = [
    {
        "apiVersion": "argo.example.com/v1",
        "kind": "ApplicationSet",
        "metadata": {"name": "guestbook"},
        "spec": {
            "name": "guestbook-{{cluster}}",
            "elements": [{"cluster": "dev"}, {"cluster": "prod"}],
        },
    }
]


class SetSpec(Model):
    name: str
    """The Applications' name. `{{key}}` stands for an element's value, or for nothing."""
    elements: list[dict[str, str]]


class ApplicationSet(Resource, group="argo.example.com", version="v1"):
    spec: SetSpec
    status: Status


class ApplicationSpec(Model):
    parameters: dict[str, str]


class Application(Resource, group="argo.example.com", version="v1"):
    spec: ApplicationSpec


def render(template: str, element: dict[str, str]) -> str:
    return re.sub(r"\{\{(\w+)\}\}", lambda found: element.get(found[1], ""), template)


def make(fixed: bool) -> Controller:
    sets = Controller(ApplicationSet, owns=[Application])

    @sets.reconcile
    async def reconcile(appset: ApplicationSet, ctx: Context) -> None:
        valid, problems = {}, []
        for element in appset.spec.elements:
            name = render(appset.spec.name, element)
            if fixed and not name:
                problems.append("an Application has no name")
            elif len(name) > 63 or re.search(r"[^a-z0-9-]|^-|-$", name):
                problems.append(f"{name!r} cannot be a name")
            elif name in valid:
                problems.append(f"two Applications are named {name}")
            else:
                valid[name] = ApplicationSpec(parameters=element)
        for name, spec in valid.items():
            await ctx.ensure(Application(metadata=Metadata(name=name), spec=spec))
        await ctx.prune()
        reason = "ValidationError" if problems else "UpToDate"
        ctx.set_condition("Ready", not problems, reason, "; ".join(problems))

    return sets


def check(*controllers) -> None:
    spec = {"name": "{{app}}", "elements": [{"cluster": "dev"}, {"app": "shop"}]}
    ending = testing.simulate([SAMPLES[0] | {"spec": spec}], *controllers, allow_failure=True)
    assert ending.get(Application, "shop")
