"""From `--controller` to controllers."""

import gc
import importlib
import importlib.util
import os
import sys
import traceback
from collections.abc import Callable, Iterable
from itertools import takewhile
from pathlib import Path
from types import ModuleType
from typing import Any, cast

from wakeline._internal.serving.wiring import distinct
from wakeline.controller import Controller
from wakeline.errors import SetupError, describe

_BUILT_IN = {"vm": "wakeline.controllers.vm:vms", "at": "wakeline.controllers.at:ats"}


def load(references: Iterable[str]) -> list[Controller[Any]]:
    places = (_BUILT_IN.get(each, each) for each in dict.fromkeys(references))
    controllers = distinct(controller for place in places for controller in _find(place))
    gc.freeze()  # What is imported by now lives for good, so no collection need scan it.
    return controllers


def built_in() -> list[Controller[Any]]:
    return load(_BUILT_IN)


def uses_hosts(controller: Controller[Any]) -> bool:
    """Whether it calls the service `Hosts`, which the options for VMs configure."""
    # By name, since importing the class would cost every other operator its time.
    return any(each.__module__ == "wakeline.controllers.vm.hosts" for each in controller.fakes)


def from_anywhere(reference: str) -> str:
    """The same reference, with a file's path made absolute."""
    return str(Path.cwd() / reference) if reference.partition(":")[0].endswith(".py") else reference


def from_here(reference: str) -> str:
    """The same reference, with a file's path relative to this folder, as it will be in an image."""
    place, colon, attribute = reference.partition(":")
    if not place.endswith(".py"):
        return reference
    file = Path(os.path.normpath(Path.cwd() / place))
    if not file.is_relative_to(Path.cwd()):
        raise SetupError(f"{place} is outside this folder: run this where the image's files are")
    return f"{file.relative_to(Path.cwd())}{colon}{attribute}"


def folder_of(reference: str) -> Path:
    """Where the code of a loaded controller is: beside its file, or in its top-level package."""
    place = _BUILT_IN.get(reference, reference).partition(":")[0]
    module = _import(place if place.endswith(".py") else place.partition(".")[0])
    return Path(module.__file__).parent if module.__file__ else Path(next(iter(module.__path__)))


def function(reference: str) -> Callable[..., Any]:
    place, _, name = reference.rpartition(":")
    if not place or not callable(found := getattr(_import(place), name, None)):
        raise SetupError(f"{reference!r} is not a function: write file.py:name or module:name")
    return cast(Callable[..., Any], found)


def _find(reference: str) -> list[Controller[Any]]:
    place, _, attribute = reference.partition(":")
    if not (attribute or place.endswith(".py")):
        raise SetupError(
            f"--controller takes {', '.join(_BUILT_IN)}, module:attribute or file.py, "
            f"not {reference!r}"
        )
    names = vars(_import(place))
    candidates = [names.get(attribute)] if attribute else names.values()
    if controllers := [each for each in candidates if isinstance(each, Controller)]:
        return controllers
    raise SetupError(f"{reference} holds no Controller: assign one to a name at the top level")


def _import(place: str) -> ModuleType:
    try:
        if place.endswith(".py"):
            return _import_file(Path(place).absolute())
        sys.path.append(str(Path.cwd()))
        return importlib.import_module(place)
    except Exception as error:
        theirs = [f for f in traceback.extract_tb(error.__traceback__) if f.name == "<module>"]
        where = f" ({theirs[-1].filename}:{theirs[-1].lineno})" if theirs else ""
        raise SetupError(f"cannot load {place}: {describe(error)}{where}") from None


def _import_file(file: Path) -> ModuleType:
    if not file.is_file():
        raise SetupError("there is no such file")
    for module in list(sys.modules.values()):
        if getattr(module, "__file__", None) == str(file):
            return module
    sys.path.append(str(file.parent))  # Last, so that its neighbours hide none of our imports.
    if in_package := _name_in_package(file):
        return importlib.import_module(in_package)
    name = file.stem if file.stem not in sys.modules else f"{file.stem}_{len(sys.modules)}"
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec is not None and spec.loader is not None
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _name_in_package(file: Path) -> str | None:
    """Only under that name can it import the package's other modules."""
    folders = list(takewhile(lambda each: (each / "__init__.py").is_file(), file.parents))
    names = [*(each.name for each in reversed(folders)), file.stem]
    if not (folders and all(each.isidentifier() for each in names)):
        return None
    sys.path.append(str(folders[-1].parent))
    found = importlib.util.find_spec(names[0])  # Python has an `operator` of its own.
    places = (found and found.submodule_search_locations) or ()
    if not any(map(folders[-1].samefile, places)):
        return None
    return ".".join(names).removesuffix(".__init__")
