"""Which branches of the author's code the runs have taken."""

import ast
import gc
import inspect
from collections.abc import Iterable, Iterator, Sequence, Set
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

from wakeline.controller import Controller
from wakeline.simulation.search import probes, vocabulary
from wakeline.simulation.search.field_reads import FieldReads
from wakeline.simulation.search.probes import Function, Hits, Probe


class Coverage:
    def __init__(self, controllers: Sequence[Controller[Any]]) -> None:
        self.hits = Hits()
        self.modules: dict[str, ast.Module] = {}
        """By file."""
        self._probes: list[Probe] = []
        forms: dict[CodeType, CodeType] = {}
        for file in vocabulary.files_of(controllers):
            with suppress(SyntaxError):  # It has been edited since its import.
                source = Path(file).read_bytes()
                self.modules[file] = ast.parse(source)
                forms |= probes.probed(source, file, self._probes, self.hits)
        self._reads = FieldReads([each.resource for each in controllers], len(self._probes))
        gc.unfreeze()  # Loading a controller freezes it, and `get_objects` leaves out the frozen.
        self._replacements = [
            (each, forms[each.__code__])
            for each in gc.get_objects()
            if type(each) is FunctionType
            if each.__code__.co_filename in self.modules and each.__code__ in forms
        ]
        handlers = (inspect.unwrap(x) for each in controllers for x in each.functions)
        codes = [each.__code__ for each in handlers if isinstance(each, FunctionType)]
        self._registered = {(each.co_filename, each.co_firstlineno) for each in codes}
        self.unmeasured = sorted({each.co_name for each in codes if each not in forms})
        """The registered functions that cannot be probed."""
        self._registered &= {
            (each.co_filename, each.co_firstlineno) for each in codes if each in forms
        }
        fakes = {getattr(fake, "__name__", "") for x in controllers for fake in x.fakes.values()}
        self._of_fakes = {
            (file, probes.first_line(function))
            for file, module in self.modules.items()
            for node in ast.walk(module)
            if isinstance(node, ast.ClassDef) and node.name in fakes
            for function in _functions_in(node)
        }

    def install(self) -> None:
        """For good, so it is for a worker's process."""
        for function, code in self._replacements:
            function.__code__ = code
        self._reads.install(self.modules.keys(), self.hits)

    def functions(self, hits: Set[int]) -> list[Function]:
        """Those that are registered or were entered, but for a fake's."""
        places = self._places(hits)
        return [
            function
            for file, module in self.modules.items()
            for function in _functions_in(module)
            if (file, probes.first_line(function)) in places
        ]

    def unreached(self, hits: Set[int]) -> list[tuple[str, int]]:
        """The statements of those functions that were not executed, by file and line."""
        places = self._places(hits)
        missed = (probe for number, probe in enumerate(self._probes) if number not in hits)
        return sorted({(x.file, x.line) for x in missed if x.line and x[:2] in places})

    def is_unread(self, field: str, hits: Set[int]) -> bool:
        """Whether no run has read this field, and no code that was left unreached would."""
        number, name = self._reads.fields.get(field, (None, ""))
        if number is None or number in hits or self.unmeasured:
            return False
        places = self._places(hits)
        missed = (x for n, x in enumerate(self._probes) if n not in hits and x[:2] in places)
        names = {each for probe in missed for each in probe.names}
        functions = [each for module in self.modules.values() for each in _functions_in(module)]
        while called := [each for each in functions if getattr(each, "name", None) in names]:
            names.update(*map(probes.names_in, called))
            functions = [each for each in functions if each not in called]
        return name not in names

    def _places(self, hits: Set[int]) -> set[tuple[str, int]]:
        return (
            self._registered | {self._probes[each][:2] for each in hits if each < len(self._probes)}
        ) - self._of_fakes


def spelt(lines: Iterable[tuple[str, int]]) -> str:
    """As in `db.py:7-9, 31; sql.py:4`."""
    files = []
    for file, of_file in groupby(lines, key=lambda each: each[0]):
        numbered = enumerate(line for _, line in of_file)
        runs = ([line for _, line in run] for _, run in groupby(numbered, lambda x: x[1] - x[0]))
        ranges = ("-".join(map(str, dict.fromkeys((run[0], run[-1])))) for run in runs)
        files.append(f"{Path(file).name}:{', '.join(ranges)}")
    return "; ".join(files)


def _functions_in(node: ast.AST) -> Iterator[Function]:
    return (each for each in ast.walk(node) if isinstance(each, Function))
