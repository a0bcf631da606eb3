"""What a generated scenario may get wrong, since nobody has said that it should work. No I/O."""

import re
from collections.abc import Iterable, Sequence, Set
from itertools import combinations
from typing import Any

from wakeline._internal.objects.documents import Json, changes
from wakeline._internal.reconciling import conditions
from wakeline.errors import PermanentError
from wakeline.simulation import readings
from wakeline.simulation.apiserver.storage import Place
from wakeline.simulation.ending import Checkpoint, Ending
from wakeline.simulation.manifests import Entry
from wakeline.simulation.search.bad_values import is_bad
from wakeline.simulation.search.baselines import Baseline
from wakeline.simulation.search.oracles import crashes, history, neighbours
from wakeline.simulation.search.samples import Samples, live, scalars
from wakeline.simulation.trace import Failure

_NEGATIVE = re.compile("at least 0|negative")
_UNDER_WAY = re.compile(r"ing(?![a-z])|Progress|Not[A-Z]|Unavailable|Unready")
_LONG_NAME = 40


class Excuses:
    def __init__(self, samples: Samples, entries: Sequence[Entry], baseline: Baseline) -> None:
        self._samples = samples
        self._entries = [each for each in entries if each.intent != "settle"]
        self._baseline = baseline
        self._evidence = baseline.ending.evidence
        manifests = [_content(each) for each in live(entries).values()]
        self._invented = [x for x in scalars(manifests) if x not in samples.vouched_for]
        self._has_empty_list = "[]" in str(manifests)
        self.has_bad_value = any(map(is_bad, self._invented))

    def is_the_values_fault(self, failure: Failure) -> bool:
        """A value that the schema allows can still mean nothing to an API or a parser."""
        if isinstance(failure.error, crashes.SLIPS):
            return False
        if failure.is_refusal and _NEGATIVE.search(failure.message) and not self.has_bad_value:
            return False  # The controller has worked that number out.
        visit = self._evidence.trace.conduct.last.get(failure.key)
        for call in visit.failed[-1:] if visit and not failure.is_refusal else ():
            # A service has refused something. A value that it was not given is not the cause.
            return (
                any(str(each) in call.arguments for each in self._invented)
                or "[]" in call.arguments
            )
        if self.has_bad_value or self._has_empty_list:
            return True
        if failure.is_refusal:
            if failure.message.endswith("is required"):
                # Unless users write a part of a built-in kind, the controller has left this out.
                return self._samples.embeds_parts(failure.key.kind)
            return bool(self._invented) or self._samples.embeds_parts(failure.key.kind)
        return any(isinstance(each, str) or each == 0 for each in self._invented)

    def has_rivals(self) -> bool:
        """Whether the specs of two objects have named the same thing, and both have gone for it."""
        asked: dict[tuple[str, str, str], set[str]] = {}
        for checkpoint in self._evidence.checkpoints:
            for place, each in checkpoint.objects.items():
                if each["kind"] in self._samples.controlled:
                    texts = {
                        x for x in scalars(_content(each, with_name=False)) if isinstance(x, str)
                    }
                    asked.setdefault((each["kind"], *place[2:]), set()).update(texts)
        conduct, references = (
            self._evidence.trace.conduct,
            {x.place.name for x in self._baseline.steps},
        )
        passed = {key[2:]: texts for key, texts in conduct.texts.items()}
        written = {key[2:]: places for key, places in conduct.names.items()}
        for one, other in combinations(asked, 2):
            shared = asked[one] & asked[other] - self._samples.choices - {""}
            names = [each.name for each in written.get(one, set()) & written.get(other, set())]
            # Two that pass the same server's name to a service are only using it.
            things = passed.get(one, set()) & passed.get(other, set())
            if _is_named(names, by=shared) or _is_named(things, by=shared - references):
                return True
        return False

    def has_ever_complained(self) -> bool:
        return any(map(_complaints, self._evidence.checkpoints))

    def shares_out(self) -> bool:
        """An object has looked at another of its kind. Who came first may then rightly matter."""
        made = {step.place for step in self._baseline.steps if step.action == "create"}
        with_status = {
            Place(*place[1:])
            for checkpoint in self._evidence.checkpoints
            for place, each in checkpoint.objects.items()
            if each.get("status") and each["kind"] != "Namespace"
        }
        for key, seen in self._evidence.trace.conduct.seen.items():
            own = {x for x in made if x[1:] == key[3:] and self._kind(x) == key.kind}
            written = self._evidence.trace.conduct.written.get(key, set())
            peers = [x.resource for x in (seen & written | own) & made & with_status]
            peers += (x.resource for x in seen & made - own if self._kind(x) == key.kind)
            if len(peers) > len(set(peers)):
                return True
        return False

    def is_refused(self, fresh: Ending) -> bool:
        """The controller says that it will not make a change, as a volume will not shrink.

        That is no excuse for staying with something that did not work, once that is undone.
        """
        *earlier, last = self._evidence.checkpoints
        usual = _complaints_in(fresh)
        if not (complaints := _complaints(last) - usual):
            return False
        is_new = complaints.isdisjoint(_complaints(earlier[-1]))
        worked = [n for n, each in enumerate(earlier) if history.works(each) and self._has_ours(n)]
        if not worked:
            return is_new
        if live(self._entries[: worked[-1]]) != live(self._entries):
            return True
        is_final = any(isinstance(each.error, PermanentError) for each in last.failures)
        return is_new and (is_final or self._undoes_several_fields())

    def is_turned_away(self) -> bool:
        """The controller says that a neighbour has got there first."""
        last = self._evidence.checkpoints[-1]
        return bool(_complaints(last)) and not any(map(neighbours.is_a_clash, last.failures))

    def _has_ours(self, steps: int) -> bool:
        kinds = {each.kind for each in live(self._entries)} & self._samples.controlled
        return kinds <= {each.kind for each in live(self._entries[:steps])}

    def _undoes_several_fields(self) -> bool:
        before, after = ([*live(each).values()] for each in (self._entries[:-1], self._entries))
        return len(list(changes(before, after))) > 1

    def _kind(self, place: Place) -> str:
        return self._samples.by_path[place.resource].__kind__.name


def _is_named(things: Iterable[str], by: Set[str]) -> bool:
    return any(text.lower() in thing.lower() for thing in things for text in by)


def _content(manifest: Json, *, with_name: bool = True) -> list[Any]:
    names = manifest["metadata"]
    parts = [
        v for k, v in manifest.items() if k not in ("apiVersion", "kind", "metadata", "status")
    ]
    parts += [names.get("labels", {}), names.get("annotations", {})]
    return [*parts, *[names["name"]] * (with_name and len(names["name"]) > _LONG_NAME)]


def _complaints(checkpoint: Checkpoint) -> set[str]:
    """Errors of the controller's own, and conditions that tell of no work under way."""
    found = {x.message for x in checkpoint.failures if x.is_deliberate or neighbours.is_a_clash(x)}
    return found.union(*map(_conditions_against, checkpoint.objects.values()))


def _complaints_in(ending: Ending) -> set[str]:
    """At any time."""
    documents = (each["object"] for each in ending.records if each["record"] == "event")
    return set().union(*map(_conditions_against, documents))


def _conditions_against(document: Json) -> set[str]:
    if document["kind"] in ("Pod", "Deployment", "Job") or readings.has_failed(document):
        return set()
    found = set()
    for name, each in readings.conditions(document).items():
        is_against = each.get("status") == conditions.against(name)
        if is_against and not _UNDER_WAY.search(f"{name} {each.get('reason')}"):
            found.add(f"{name} {each.get('reason')}")
    return found
