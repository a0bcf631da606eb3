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
from wakeline.simulation.search import explorer, report
from wakeline.simulation.search.explorer import Question
from wakeline.simulation.search.judge import Finding


@dataclass(frozen=True)
class Simulating:
    file: Path
    controllers: Sequence[str]
    invariants: Sequence[str]
    until: str | None
    output: str

    def simulate(self, schedule: str, is_strict: bool, allow_failure: bool) -> bool:
        wanted, question = faults.parse(schedule), self._question()
        result = explorer.try_once(
            question, wanted, is_strict=is_strict, allow_failure=allow_failure
        )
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
            verdict = problems or [f"settled after {changes} changes from outside"]
            echo(*str(ending).split("\n"), "", *ending.schedule.suffered)
            echo(*report.remarks(result), *verdict)
        return not problems

    def explore(self, max_runs: int, derive: bool, allow_failure: bool) -> bool:
        question = self._question()
        result = explorer.explore(question, max_runs, derive=derive, allow_failure=allow_failure)
        found = result.finding
        command = self._command(found, question) if found.problems else None
        test = report.as_test(found, question, repr(str(self.file))) if found.problems else []
        if self.output == "json":
            answer = {
                "runs": result.runs,
                "scenarios": result.scenarios,
                "faults": found.ending.schedule.suffered,
                "problems": found.problems,
                "warnings": result.warnings,
                "notes": result.notes,
                "command": command,
                "test": "\n".join(test) or None,
            }
            click.echo(as_json(answer, indented=True))
        elif command:
            echo(*report.problem(found), "", *report.remarks(result))
            echo("To see that run:", f"  {command}", "", "A test to paste:", "", *test)
        else:
            echo(*report.remarks(result), report.success(result))
        return not found.problems

    def _question(self) -> Question:
        controllers = loading.load(self.controllers)
        steps, incident = scenario.from_file(self.file, controllers)
        until = None if self.until is None else scenario.end_of(steps, self.until)
        return Question(
            steps, controllers, [*map(loading.function, self.invariants)], until, incident
        )

    def _command(self, found: Finding, question: Question) -> str:
        file, invariants = str(self.file), self.invariants
        if found.entries and found.baseline.steps != question.steps:
            # Only its owner can read such a file, which matters since it may hold Secrets.
            with tempfile.NamedTemporaryFile(
                "w", encoding="utf-8", prefix="wakeline-", suffix=".yaml", delete=False
            ) as smallest:
                smallest.write(manifests.as_yaml(found.entries))
            file, invariants = smallest.name, ()
        words = ["wakeline", "replay", file, "--simulate"]
        words += [f"--controller={each}" for each in self.controllers]
        words += [f"--invariant={each}" for each in invariants]
        if question.until is not None:
            words.append(f"--until={report.spelt_time(question.until)}")
        words.append(f"--faults={','.join(map(str, found.faults))}" if found.faults else "--strict")
        return shlex.join(words)
