"""History does not matter to a Pod either: it runs with the configuration of a fresh install."""

import re

from wakeline.simulation.apiserver.builtin_defaults import pod_spec
from wakeline.simulation.apiserver.storage import Place
from wakeline.simulation.ending import Evidence
from wakeline.simulation.search.baselines import Baseline, Baselines
from wakeline.simulation.search.oracles.problems import Problem
from wakeline.simulation.workloads.configuration import IN_A_VOLUME, SECRETS, Source

_OF_A_POD = "spec.containers"
_SETTINGS_FILE = re.compile(r"conf|settings|\.(cfg|cnf|env|ini|json|properties|toml|xml|ya?ml)$")


def check(baselines: Baselines, baseline: Baseline, warnings: list[str]) -> list[Problem]:
    """Of the workloads that the controller makes, and the sources that it writes or reads.

    It is only a warning if the controller has called a service, which may have been to reload.
    """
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
        if conduct.effects or _may_reload(evidence, workload, source):
            warnings.append(f"no Pod is restarted when its configuration changes: {said}")
        else:
            details.append(said)
    remedy = f"depends_on_history(Pod, {_OF_A_POD!r})"
    return [Problem("its Pods run with an old configuration", details, remedy)] * bool(details)


def _may_reload(evidence: Evidence, workload: Place, source: Source) -> bool:
    """Many programs follow a certificate, or a page that they serve. Settings need a helper."""
    sent = evidence.sent[workload]
    if "reload" in str(sent).lower():  # As a sidecar, a flag or an annotation for Reloader says.
        return True
    has_a_sidecar = len(pod_spec(sent).get("containers", ())) > 1
    return source.how == IN_A_VOLUME and (has_a_sidecar or not _is_own_settings(evidence, source))


def _is_own_settings(evidence: Evidence, source: Source) -> bool:
    files = evidence.sent.get(source.place, {}).get("data") or ()
    return source.place.resource != SECRETS and any(map(_SETTINGS_FILE.search, files))
