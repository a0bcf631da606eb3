"""Which fields no edit makes any difference to. No I/O."""

from wakeline.simulation.ending import Ending
from wakeline.simulation.search.baselines import Baselines
from wakeline.simulation.search.edits import Edit


class IdleFields:
    def __init__(self, baselines: Baselines) -> None:
        self._baselines = baselines
        self._has_effect: dict[str, bool] = {}

    def is_undecided(self, edit: Edit) -> bool:
        return edit.path[0] != "metadata" and not self._has_effect.get(_name(edit))

    def note(self, edit: Edit, *, has_effect: bool) -> None:
        if has_effect or edit.trial.value not in ({}, [{}]):  # An empty part asks for nothing.
            self._has_effect[_name(edit)] = has_effect

    def differ(self, without: Ending, edited: Ending) -> bool:
        """In anything beyond their manifests."""
        usual, done = ({mark.what for mark in each.evidence.marks} for each in (without, edited))
        if edited.evidence.failures or done - usual:
            return True
        kinds = {each.kind.name for each in self._baselines.controllers}
        return any(
            each.field.kind not in kinds or each.field.path.startswith(("status", "metadata"))
            for each in self._baselines.compare(without, edited, self._baselines.by_chance)
        )

    def found(self) -> list[str]:
        """Of nested ones, the outermost."""
        busy = [field for field, has_effect in self._has_effect.items() if has_effect]
        idle = [x for x in self._has_effect if not any(f"{y}.".startswith(f"{x}.") for y in busy)]
        return [x for x in idle if not any(x.startswith(f"{other}.") for other in idle)]


def _name(edit: Edit) -> str:
    return f"{edit.manifest['kind']} {edit.field}"
