"""History does not matter to a Pod either: it runs with the configuration of a fresh install."""

from wakeline.simulation.search.baselines import Baseline, Baselines
from wakeline.simulation.search.oracles.problems import Problem
from wakeline.simulation.workloads.configuration import IN_A_VOLUME

_OF_A_POD = "spec.containers"


def check(baselines: Baselines, baseline: Baseline, warnings: list[str]) -> list[Problem]:
    """Of the workloads that the controller makes, and the sources that it writes or reads."""
    evidence = baseline.ending.evidence
    conduct = evidence.trace.conduct
    if baselines.by_history.covers("Pod", _OF_A_POD):
        return []
    known = set(evidence.sent).union(*conduct.seen.values())
    details = []
    for workload, source in evidence.outdated:
        if workload not in evidence.sent or source.place not in known:
            continue
        kind = evidence.sent[workload]["kind"]
        said = f"{kind} {workload.name} has started with an earlier {source.name} in {source.how}"
        # A program may follow its files, and a controller may tell it of the change by a call.
        if source.how == IN_A_VOLUME or conduct.effects:
            warnings.append(f"no Pod is restarted when its configuration changes: {said}")
        else:
            details.append(said)
    remedy = f"depends_on_history(Pod, {_OF_A_POD!r})"
    return [Problem("its Pods run with an old configuration", details, remedy)] * bool(details)
