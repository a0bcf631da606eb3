"""`wakeline replay --simulate` and `--explore`. Each returns whether the controllers passed."""

import shlex
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import click

from wakeline._internal.support.terminal import as_json, echo
from wakeline.runtime import loading
from wakeline.simulation import faults, manifests, scenario
from wakeline.simulation.search import explorer, given, progress, report
from wakeline.simulation.search.question import Question
from wakeline.simulation.search.report import Report


@dataclass(frozen=True)
class Simulating:
    file: Path
    controllers: Sequence[str]
    invariants: Sequence[str]
    until: str | None
    output: str

    def simulate(self, schedule: str, is_strict: bool, allow_failure: bool) -> bool:
        wanted, question = faults.parse(schedule), self._question()
        result = given.try_once(question, wanted, is_strict=is_strict, allow_failure=allow_failure)
        ending, problems = result.finding.ending, result.finding.problems
        if self.output == "json":
            answer = {
                "faults": ending.schedule.suffered,
                "problems": problems,
                "failures": ending.failures,
                "warnings": result.warnings,
                "objects": [report.without_secrets(x, ending) for x in ending.objects.values()],
                "inventory": ending.scrub(ending.inventory),
                "records": ending.scrub(ending.records),
            }
            click.echo(as_json(answer, indented=True))
        else:
            changes = sum(step.action != "settle" for step in question.steps)
            verdict = report.problems(result.finding) or [
                f"settled after {changes} changes from outside"
            ]
            echo(*str(ending).split("\n"), "", *ending.schedule.suffered)
            echo(*report.remarks(result.warnings, result.notes), *verdict)
        return not problems

    def explore(
        self, runs: int | None, seconds: float | None, seed: int, derive: bool, allow_failure: bool
    ) -> bool:
        question = self._question()
        with progress.on_the_terminal() as show:
            result = explorer.explore(
                question,
                explorer.Budget(runs, seconds),
                seed=seed,
                derive=derive,
                allow_failure=allow_failure,
                progress=show,
            )
        found, remarks = result.report, report.remarks(result.warnings, result.notes)
        command = self._command(found, question) if found and found.is_of_one_run else None
        if self.output == "json":
            answer = {
                "runs": result.runs,
                "scenarios": result.scenarios,
                "faults": found.suffered if found else [],
                "problems": found.problems if found else [],
                "declaration": (found and found.remedy) or None,
                "warnings": result.warnings,
                "notes": result.notes,
                "unreached": result.unreached or None,
                "command": command,
                "test": "\n".join(found.test) if found else None,
            }
            click.echo(as_json(answer, indented=True))
        elif found:
            echo(*found.lines, "", *remarks)
            if command:
                echo("To see that run:", f"  {command}", "", "A test to paste:", "", *found.test)
        else:
            echo(*remarks, result.success())
        return not found

    def _question(self) -> Question:
        controllers = loading.load(self.controllers)
        steps, incident = scenario.from_file(self.file, controllers)
        until = None if self.until is None else scenario.end_of(steps, self.until)
        invariants = [*map(loading.function, self.invariants)]
        return Question(steps, controllers, invariants, until, incident, repr(str(self.file)))

    def _command(self, found: Report, question: Question) -> str:
        file = str(self.file)
        if found.entries:
            # Only its owner can read such a file, which matters since it may hold Secrets.
            with tempfile.NamedTemporaryFile(
                "w", encoding="utf-8", prefix="wakeline-", suffix=".yaml", delete=False
            ) as smallest:
                smallest.write(manifests.as_yaml(found.entries))
            file = smallest.name
        words = ["wakeline", "replay", file, "--simulate"]
        words += [f"--controller={each}" for each in self.controllers]
        words += [f"--invariant={each}" for each in self.invariants]
        if question.until is not None:
            words.append(f"--until={report.spelt_time(question.until)}")
        words.append(f"--faults={','.join(map(str, found.faults))}" if found.faults else "--strict")
        return shlex.join(words)
