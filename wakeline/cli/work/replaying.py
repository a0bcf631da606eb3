"""`wakeline replay`, of a file or the live journal. Each returns whether the code passed."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from wakeline._internal.objects.documents import Json
from wakeline._internal.support.terminal import as_json, echo
from wakeline.cli.work import reading
from wakeline.controller import Controller
from wakeline.errors import SetupError
from wakeline.replay import files, parallel, replayer
from wakeline.replay.following import following
from wakeline.replay.replayer import Finding, Judgement
from wakeline.runtime.options import NatsOptions


def replay(
    file: Path, controllers: Sequence[Controller[Any]], output: str, allow_inconclusive: bool
) -> bool:
    """Findings are printed as they come, so that memory does not grow with them."""
    lead = '{"findings": [\n'

    def show(finding: Finding) -> None:
        nonlocal lead
        if output == "json":
            click.echo(lead + as_json(asdict(finding)), nl=False)
            lead = ",\n"
        else:
            echo(*finding.lines())

    try:
        counts = replayer.replay(file, controllers, show, parallel.processes_for(file))
    except files.NotALog as error:
        raise SetupError(f"{error}. For manifests, add --simulate") from None
    if output == "json":
        click.echo(f'{lead.strip(",")}], "summary": {as_json(_totals(counts))}}}')
    else:
        click.echo(replayer.summary(counts))
    return _has_passed(counts, allow_inconclusive)


def follow(
    nats: NatsOptions,
    selection: reading.Selection,
    controllers: Sequence[Controller[Any]],
    output: str,
    allow_inconclusive: bool,
) -> bool:
    """The first difference of each kind is printed as it comes, and the counts at the end."""
    names = " and ".join(each.name for each in controllers)
    greeting = f"replaying the journal against {names}: Ctrl-C ends it, with a summary"
    with following(controllers) as follower:

        def take(record: Json) -> None:
            if (finding := follower.take(record)) and output == "json":
                click.echo(as_json(asdict(finding)))
            elif finding:
                echo(*finding.lines())

        past = selection.wanted.since is not None
        reading.read(nats, selection, take, past=past, follow=True, greeting=greeting)
    counts, by_kind = follower.counts, follower.by_kind.most_common()
    if output == "json":
        differences = [kind._asdict() | {"count": count} for kind, count in by_kind]
        click.echo(as_json({"summary": _totals(counts), "differences": differences}))
    else:
        rows = (f"{count:7}  {x.kind} {x.judgement}: {x.what}" for x, count in by_kind)
        echo("", *rows, replayer.summary(counts))
    if counts.total() == counts["gaps"] + counts[Judgement.SKIPPED]:
        raise SetupError(
            f"no reconcile of {names} came, so nothing is compared: check --controller and "
            "--installation, or add --since 1h"
        )
    return _has_passed(counts, allow_inconclusive)


def _totals(counts: Counter[str]) -> dict[str, int]:
    return {name: counts[name] for name in (*Judgement, "gaps")}


def _has_passed(counts: Counter[str], allow_inconclusive: bool) -> bool:
    doubted = counts[Judgement.INCONCLUSIVE] and not allow_inconclusive
    return not (counts[Judgement.DIVERGED] or doubted)
