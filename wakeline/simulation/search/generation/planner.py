"""Choosing each trial from the outcomes of those before it.

Each move is tried once before any is tried twice. A scenario that has done what no
earlier one did is the likeliest to be continued. The same seed and outcomes give the same trials.
"""

import random
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

from wakeline.simulation.search.generation.constants import Constants
from wakeline.simulation.search.generation.moves import Move, Moves, Scenario
from wakeline.simulation.search.generation.ordering import FaultOrder
from wakeline.simulation.search.generation.ranking import Ranking
from wakeline.simulation.search.outcomes import Outcome, Trial
from wakeline.simulation.search.samples import Samples

_SHARE_OF_FAULTS = 0.3
_SHARE_ONCE_MOVES_REPEAT = 0.55
_SHARES = {"edit": 8, "undo": 4, "delete": 3, "start": 2, "edits": 2, "company": 2, "supply": 2}
"""Of the families of moves, when they are otherwise equal. Any other has 1."""
_FOR_A_SHARE = 0.05
_NOVEL = 0.15
_ANOTHER_WORLD = 0.4
_FAMILIAR = 1.0
_BROKEN = 0.8
"""What a scenario's moves have added to their ranks, by what that scenario was like."""
_REPEATING = 0.9
_MENDS = ("undo", "supply", "delete")
_AGAIN = {"delete": 0.1, "company": 0.15, "failure": 0.7, "late": 0.2, "edit": 0.3}
"""What it counts that a move was tried before, if now it follows a branch that was new."""
_SAME_FIELD = 0.5
"""A second edit of one field leaves the branch that the first has led to."""
_EACH_USE = 0.03
_EACH_LENGTH = 0.05
"""Of two scenarios that are otherwise equal, the shorter is continued."""
_MOST_STEPS = 24
_HEAVY = 8
"""A scenario whose run is so many times as long as the author's is not continued."""


@dataclass(eq=False)
class _Parent:
    scenario: Scenario
    handicap: float
    works: bool
    is_novel: bool = False
    made_by: Move | None = None
    is_a_first: bool = True
    """That move had not been tried before."""
    uses: int = 0


class _Option(NamedTuple):
    parent: _Parent
    move: Move


class Planner:
    def __init__(
        self, samples: Samples | None, constants: Constants, first: Outcome, seed: int
    ) -> None:
        """`first` is of the author's scenario. Without `samples`, only faults are tried on it."""
        self._chance = random.Random(seed)
        self._moves = samples and Moves(samples, constants, self._chance)
        self._faults = FaultOrder(self._chance)
        self._options: dict[str, Ranking[_Option]] = {}
        self._chosen: dict[int, _Option] = {}
        """By the number of each trial that is under way."""
        self._count = 0
        self._tried = Counter[Hashable]()
        self._taken = Counter[str]()
        self._known: set[str] = set()
        self._seen = _features(first)
        self._usual_work = first.work
        self._work = Counter[bool]()
        self.has_effect: dict[str, bool] = {}
        """For each field that was edited."""
        self._faults.add(None, first.occasions, 0)
        if samples:
            self._known.add(repr(samples.entries))
            self._expand(_Parent(samples.entries, 0, True), first, None)

    def next(self) -> Trial | None:
        """`None` if nothing is left, until more outcomes are known."""
        ranks = [each.best_rank() for each in self._options.values() if each]
        share = _SHARE_OF_FAULTS if min(ranks, default=1) < _REPEATING else _SHARE_ONCE_MOVES_REPEAT
        is_due = self._work[True] < share * self._work.total()
        trial = None if is_due and self._faults else self._scenario()
        if trial is None and self._faults:
            candidate = self._faults.take()
            trial = Trial(self._count, candidate.scenario, candidate.faults)
        if trial:
            self._count += 1
            self._work[bool(trial.faults)] += self._estimate(trial)
        return trial

    def learn(self, trial: Trial, outcome: Outcome) -> None:
        self._work[bool(trial.faults)] += outcome.work - self._estimate(trial)
        is_novel = not self._seen >= _features(outcome)
        self._seen |= _features(outcome)
        if trial.faults:
            if len(trial.faults) == 1 and (is_novel or trial.scenario is None):
                self._faults.add(trial.scenario, outcome.occasions, -10 * is_novel, trial.faults)
            return
        parent, move = self._chosen.pop(trial.number)
        if outcome.has_effect is not None:
            self.has_effect[move.field] = self.has_effect.get(move.field) or outcome.has_effect
        if outcome.sight is None:
            if move.instead:
                self._add(_Option(parent, move.instead))
            return
        assert trial.scenario
        is_another_world = move.family in ("company", "supply", "start")
        step = _NOVEL if is_novel else _ANOTHER_WORLD if is_another_world else _FAMILIAR
        handicap = step + (0 if is_novel else parent.handicap)
        handicap += _EACH_LENGTH * outcome.length
        if outcome.length > _HEAVY or move.is_last or (move.is_idle and not is_novel):
            return
        self._faults.add(trial.scenario, outcome.occasions, outcome.length / 2)
        if len(trial.scenario) < _MOST_STEPS:
            self._expand(
                _Parent(
                    trial.scenario,
                    handicap,
                    outcome.sight.works,
                    is_novel,
                    move,
                    self._tried[move.key] == 1,
                ),
                outcome,
                move.key,
            )

    def _estimate(self, trial: Trial) -> int:
        return self._usual_work * (1 if trial.faults else 2)

    def _expand(self, parent: _Parent, outcome: Outcome, last: Hashable) -> None:
        assert self._moves and outcome.sight
        for move in self._moves.of(parent.scenario, outcome.sight, last):
            self._add(_Option(parent, move))

    def _add(self, option: _Option) -> None:
        if option.move.family not in self._options:
            self._options[option.move.family] = Ranking(self._rank, self._chance)
        self._options[option.move.family].add(option)

    def _rank(self, option: _Option) -> float:
        parent, move = option
        repeats = self._tried[move.key] * (_AGAIN.get(move.family, 1) if parent.is_novel else 1)
        rank = repeats + move.rarity + parent.uses * _EACH_USE * bool(parent.handicap)
        if move.field and parent.made_by and move.field == parent.made_by.field and parent.works:
            rank += _SAME_FIELD
        if move.family == "reversal":
            return rank + _NOVEL
        if move.family == "undo" and (parent.is_novel or parent.is_a_first):
            return rank + min(parent.handicap, _ANOTHER_WORLD) * parent.works
        return rank + parent.handicap + _BROKEN * (not parent.works and move.family not in _MENDS)

    def _scenario(self) -> Trial | None:
        def urgency(family: str) -> float:
            had = self._taken[family] / _SHARES.get(family, 1)
            return self._options[family].best_rank() + _FOR_A_SHARE * had

        while families := [name for name, waiting in self._options.items() if waiting]:
            parent, move = option = self._options[min(families, key=urgency)].take()
            if (name := repr(scenario := tuple(move.make()))) in self._known:
                continue
            self._known.add(name)
            self._tried[move.key] += 1
            self._taken[move.family] += 1
            parent.uses += 1
            self._chosen[self._count] = option
            is_in_doubt = move.field and parent.works and not self.has_effect.get(move.field)
            return Trial(self._count, scenario, (), parent.scenario if is_in_doubt else None)
        return None


def _features(outcome: Outcome) -> set[object]:
    return {*outcome.hits, *(outcome.sight.traits if outcome.sight else ())}
