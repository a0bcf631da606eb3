"""`wakeline replay`."""

import sys
from pathlib import Path

import click

from wakeline.cli.shared import options
from wakeline.cli.shared.options import FilterOptions, option
from wakeline.runtime.options import NatsOptions


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path), required=False)
@options.controllers
@option(
    "--allow-inconclusive", is_flag=True, help="Exit 0 even if some reconciles cannot be compared."
)
@option(
    "--follow",
    is_flag=True,
    help="Instead of a FILE, replay the running workers' reconciles until Ctrl-C.",
)
@option(
    "--simulate",
    is_flag=True,
    help="Apply the users' changes in FILE to a simulated cluster. FILE may be manifests.",
)
@option(
    "--faults",
    default="",
    metavar="SCHEDULE",
    help="Simulate with these faults, such as crash-after:3.",
)
@option(
    "--strict",
    is_flag=True,
    help="Simulate, fail on a lasting error, and apply the checks of --explore.",
)
@option(
    "--explore",
    is_flag=True,
    help="Search for bugs: simulate many times, with more steps and faults.",
)
@option(
    "--max-runs",
    type=click.IntRange(1),
    help="With --explore: how many scenarios to run, instead of the usual amount of work.",
)
@option(
    "--seconds",
    type=click.FloatRange(0, min_open=True),
    help="With --explore: how long to search, instead of the usual amount of work.",
)
@option("--seed", type=int, default=0, help="With --explore: another gives another search.")
@option("--no-derive", is_flag=True, help="With --explore: inject faults, but generate no steps.")
@option(
    "--allow-failure",
    is_flag=True,
    help="With --simulate or --explore: accept that a reconcile in FILE keeps failing.",
)
@option(
    "--until",
    "end",
    metavar="TIME",
    help="Run the simulated clock to this time, or for this long, like 3h. Schedules need it.",
)
@option(
    "--invariant",
    "invariants",
    multiple=True,
    metavar="FILE:FUNCTION",
    help="A function of yours that checks how each simulation ended.",
)
@options.output
@options.filters_from_now_on
@options.nats
def replay(
    file: Path | None,
    controllers: tuple[str, ...],
    allow_inconclusive: bool,
    follow: bool,
    simulate: bool,
    faults: str,
    strict: bool,
    explore: bool,
    max_runs: int | None,
    seconds: float | None,
    seed: int,
    no_derive: bool,
    allow_failure: bool,
    end: str | None,
    invariants: tuple[str, ...],
    output: str,
    wanted: FilterOptions,
    nats: NatsOptions,
) -> None:
    """Run your current code on the recorded reconciles in FILE.

    It changes nothing in any cluster, and exits 1 if the code now behaves differently. The filters
    and the NATS options are for --follow, which is the only mode that needs a server.
    """
    from wakeline.cli.work import reading, replaying
    from wakeline.runtime import loading

    simulates = bool(simulate or faults or invariants or strict)
    if explore and faults:
        raise click.UsageError("--explore chooses its own faults: leave out --faults")
    for name in () if explore else filter(options.is_typed, ("no_derive", "seconds", "seed")):
        raise click.UsageError(f"--{name.replace('_', '-')} is for --explore")
    if not (explore or simulates or end) and options.is_typed("allow_failure"):
        raise click.UsageError("--allow-failure is for --simulate and --explore")
    end = end if options.is_typed("end") else None
    if file is None and (explore or simulates or end or not follow):
        raise click.UsageError("name a FILE. To replay the live journal, pass --follow alone")
    if file is None:
        selection, loaded = reading.Selection.of(wanted, controllers), loading.load(controllers)
        passed = replaying.follow(nats, selection, loaded, output, allow_inconclusive)
    elif options.is_typed("follow"):
        raise click.UsageError("--follow replays the live journal: leave out FILE")
    elif any(map(options.is_typed, ("kind", "name", "namespace", "cluster", "since"))):
        raise click.UsageError("filters are for --follow: to narrow a FILE, export it with them")
    elif explore or simulates or end:
        from wakeline.cli.work.simulating import Simulating

        simulating = Simulating(file, controllers, invariants, end, output)
        if explore:
            passed = simulating.explore(max_runs, seconds, seed, not no_derive, allow_failure)
        else:
            passed = simulating.simulate(faults, strict, allow_failure)
    else:
        passed = replaying.replay(file, loading.load(controllers), output, allow_inconclusive)
    sys.exit(0 if passed else 1)
