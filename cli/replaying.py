"""`wakeline replay`, in its three ways. Each returns whether the controllers passed."""

import json
import shlex
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import click

from wakeline.cli import loading
from wakeline.cli.terminal import echo
from wakeline.errors import SetupError
from wakeline.replay import files, parallel, replayer
from wakeline.replay.replayer import Finding, Judgement
from wakeline.simulation import explorer, faults, scenario


@dataclass(frozen=True)
class Replaying:
    file: Path
    controllers: Sequence[str]
    invariants: Sequence[str]
    output: str

    def replay(self, allow_inconclusive: bool) -> bool:
        """Findings are printed as they come, so that memory does not grow with them."""
        lead = '{"findings": [\n'

        def show(finding: Finding) -> None:
            nonlocal lead
            if self.output == "json":
                click.echo(lead + json.dumps(asdict(finding)), nl=False)
                lead = ",\n"
            else:
                echo(*finding.lines())

        try:
            counts = replayer.replay(
                self.file, loading.load(self.controllers), show, parallel.processes_for(self.file)
            )
        except files.NotALog as error:
            raise SetupError(f"{error}. For manifests, add --simulate") from None
        if self.output == "json":
            totals = {name: counts[name] for name in (*Judgement, "gaps")}
            click.echo(f'{lead.strip(",")}], "summary": {json.dumps(totals)}}}')
        else:
            click.echo(replayer.summary(counts))
        doubted = counts[Judgement.INCONCLUSIVE] and not allow_inconclusive
        return not (counts[Judgement.DIVERGED] or doubted)

    def simulate(self, schedule: str) -> bool:
        controllers, wanted = loading.load(self.controllers), faults.parse(schedule)
        steps = scenario.from_file(self.file, controllers)
        invariants = [*map(loading.function, self.invariants)]
        ending, problems = explorer.try_once(steps, controllers, wanted, invariants)
        if self.output == "json":
            result = {
                "faults": ending.schedule.suffered,
                "problems": problems,
                "objects": [*ending.objects.values()],
                "inventory": ending.inventory,
                "records": ending.records,
            }
            click.echo(json.dumps(result, indent=2))
        else:
            verdict = problems or [f"settled after {len(steps)} changes from outside"]
            echo(*str(ending).split("\n"), "", *ending.schedule.suffered, *verdict)
        return not problems

    def explore(self, max_runs: int) -> bool:
        controllers = loading.load(self.controllers)
        steps = scenario.from_file(self.file, controllers)
        invariants = [*map(loading.function, self.invariants)]
        found = explorer.explore(steps, controllers, invariants, max_runs)
        suffered = found.ending.schedule.suffered
        command = self._command(found.faults) if found.problems else None
        if self.output == "json":
            result = {"runs": found.runs, "faults": suffered, "problems": found.problems}
            click.echo(json.dumps(result | {"command": command}, indent=2))
        elif command:
            when = ["failed when", *(f"  {each}" for each in suffered)] if suffered else []
            lines = [*(when or ["failed without any fault"]), *found.problems]
            echo(*lines, "", "To see that run:", f"  {command}")
        else:
            singles, pairs = found.single_faults, found.runs - 1 - found.single_faults
            tried = f"all {singles} single faults and {pairs} pairs"
            if pairs < 0:
                tried = f"only {found.runs - 1} of {singles} single faults: raise --max-runs"
            click.echo(f"no problem in {found.runs} runs, with {tried}")
        return not found.problems

    def _command(self, schedule: Sequence[faults.Fault]) -> str:
        words = ["wakeline", "replay", str(self.file), "--simulate"]
        words += [f"--controller={each}" for each in self.controllers]
        words += [f"--invariant={each}" for each in self.invariants]
        return shlex.join(words + [f"--faults={','.join(map(str, schedule))}"] * bool(schedule))
