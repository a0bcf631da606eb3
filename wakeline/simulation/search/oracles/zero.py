"""A number that is passed on as it is, is also passed on when it is zero.

Code that takes zero for "not set" ends alike in every run, so no other oracle can see it.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from wakeline._internal.objects.documents import Json, field_of
from wakeline.simulation.apiserver.served_kind import served
from wakeline.simulation.ending import Ending
from wakeline.simulation.scenario import resources_of
from wakeline.simulation.search.baselines import Baseline, Baselines
from wakeline.simulation.search.comparison import Difference
from wakeline.simulation.search.oracles import history
from wakeline.simulation.search.oracles.problems import Problem

_OTHERS = (2, 3)


def check(baselines: Baselines, baseline: Baseline) -> list[Problem]:
    """If the last step sets one field to zero, and the schema names that as its least value."""
    *earlier, last = baseline.steps
    leaves = list(_leaves(last.body))
    if last.action != "patch" or len(leaves) != 1 or repr(leaves[0][1]) != "0":
        return []
    path, model = leaves[0][0], resources_of(baselines.controllers).get(last.place.resource)
    steps = (each for name in path for each in ("properties", name))
    if not (model and field_of(served(model).schema, *steps, "minimum") == 0):
        return []
    field, kind = ".".join(path), model.__kind__.name
    if baselines.by_history.covers(kind, field) or not history.works(
        baseline.ending.evidence.checkpoints[-1]
    ):
        return []

    def run(number: int | None) -> Ending:
        body: Any = number
        for name in reversed(path):
            body = {name: body}
        return baselines.of([*earlier, replace(last, body=body)], baseline.options).ending

    def differences(one: Ending, other: Ending) -> dict[tuple[str, str], Difference]:
        found = baselines.compare(one, other, baselines.by_any_way)
        of_children = (
            x for x in found if x.field.kind != kind and not x.field.path.startswith("status")
        )
        return {(each.name, each.field.path): each for each in of_children}

    two, three = map(run, _OTHERS)
    copies = {at for at, each in differences(two, three).items() if _are(each.expected, each.got)}
    for at, each in differences(three, baseline.ending).items() if copies else ():
        if not (at in copies and str(each.got).isdecimal() and int(each.got)):
            continue
        unset = run(None)
        if not unset.evidence.refusals and at not in differences(unset, baseline.ending):
            details = [f"{field} is 0, but {each.name} has {each.field.path}: {each.got}"]
            remedy = f"depends_on_history({kind}, {field!r})"
            return [Problem("it takes a zero for no value", details, remedy)]
    return []


def _are(*values: object) -> bool:
    return tuple(map(str, values)) == tuple(map(str, _OTHERS))


def _leaves(patch: Json, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    for name, value in patch.items():
        if isinstance(value, dict):
            yield from _leaves(value, (*path, name))
        else:
            yield (*path, name), value
