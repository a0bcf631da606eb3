"""A hash of a controller's code: each module of its project that it imports, and their templates.

It must come out the same in an image and on a laptop. So it follows the imports in the source,
and does not ask what else this process happens to have loaded.
"""

import ast
import hashlib
import inspect
import re
import sys
import sysconfig
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, lru_cache
from importlib.machinery import PathFinder
from importlib.metadata import packages_distributions
from pathlib import Path
from typing import Any, NamedTuple

from wakeline._internal.support.packages import BUILT_IN_CONTROLLERS, is_ours
from wakeline.controller import Controller

_RELATIVE_PATH = re.compile(r"\w[\w.-]{0,99}(/\w[\w.-]{0,99}){0,4}")
_OF_TEMPLATES = ("templates", "manifests", "files")
"""Any other word may match a folder by chance, which only the laptop has."""
_LARGEST_FILE = 2**20
_INSTALLED = {"site-packages", "dist-packages"}


class Code(NamedTuple):
    version: str
    function_files: frozenset[str]
    """Those that define its registered functions."""
    files: frozenset[str]


class _Module(NamedTuple):
    name: str
    file: Path


def of(controller: Controller[Any]) -> Code:
    return _of(tuple(map(inspect.unwrap, controller.functions)), tuple(controller.models))


@lru_cache(maxsize=256)
def _of(functions: tuple[Callable[..., Any], ...], models: tuple[type, ...]) -> Code:
    defined = [each for each in functions if hasattr(each, "__code__")]
    roots = {_Module(each.__module__ or "", Path(each.__code__.co_filename)) for each in defined}
    packages = {name for each in roots for name in _packages_with(each)}
    # A model may come from a module that the functions' own never imports.
    unread = [*roots, *filter(None, (_project_module(x.__module__, packages) for x in models))]
    contents: dict[Path, bytes] = {}
    data: dict[Path, bytes] = {}
    while unread:
        if (module := unread.pop()).file not in contents:
            contents[module.file] = source = _source(module.file)
            nodes = _nodes_of(source)
            names = [*_imported_by(module, nodes), *_held_by(module)]
            data |= {each: _source(each) for each in _files_named_by(module, nodes)}
            unread += filter(None, (_project_module(name, packages) for name in names))
    contents = data | contents
    digest = hashlib.sha256()
    for source in sorted(filter(None, contents.values())):
        digest.update(hashlib.sha256(source).digest())
    for each in defined:  # One file may hold several versions of a controller.
        digest.update(f"{each.__qualname__}:{each.__code__.co_firstlineno}".encode())
    own_files = frozenset(str(each.file) for each in roots)
    files = frozenset(str(file) for file, source in contents.items() if source)
    return Code(digest.hexdigest()[:12], own_files, files)


def _source(file: Path) -> bytes:
    try:
        return file.read_bytes().replace(b"\r\n", b"\n")
    except OSError:
        return b""


def _packages_with(root: _Module) -> list[str]:
    """The top-level names of its distribution, if it is installed like any library."""
    if root.name.startswith(BUILT_IN_CONTROLLERS):
        return [BUILT_IN_CONTROLLERS]
    top = root.name.partition(".")[0]
    if not _is_installed(root.file):
        return []
    owners = _distributions()
    return [top, *(name for name in owners if set(owners[name]) & set(owners.get(top, ())))]


@cache
def _distributions() -> dict[str, list[str]]:
    return dict(packages_distributions())


def _is_installed(file: Path) -> bool:
    return not _INSTALLED.isdisjoint(file.parts) or file.is_relative_to(
        sysconfig.get_path("stdlib")
    )


def _project_module(name: str, packages: set[str]) -> _Module | None:
    top = name.partition(".")[0]
    is_named = any(name == each or name.startswith(f"{each}.") for each in packages)
    if not is_named and (is_ours(top) or top in sys.stdlib_module_names):
        return None
    file = _file_of(name)
    return _Module(name, file) if file and (is_named or not _is_installed(file)) else None


def _file_of(name: str) -> Path | None:
    """It imports nothing: a function may import this module only when it runs."""
    if loaded := sys.modules.get(name):
        file = vars(loaded).get("__file__")
    else:
        file, folders = None, None
        for length in range(1, name.count(".") + 2):
            outer = ".".join(name.split(".")[:length])
            if outer in sys.modules:
                folders = list(vars(sys.modules[outer]).get("__path__", ()))
            elif spec := PathFinder.find_spec(outer.rpartition(".")[2], folders):
                file, folders = spec.origin, list(spec.submodule_search_locations or ())
            else:
                return None
    return Path(file) if file else None


def _nodes_of(source: bytes) -> list[ast.AST]:
    try:
        return list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):  # It may be compiled.
        return []


def _imported_by(module: _Module, nodes: list[ast.AST]) -> Iterator[str]:
    parts = module.name.split(".")
    package = parts if module.file.name == "__init__.py" else parts[:-1]
    for length in range(1, len(package) + 1):
        yield ".".join(package[:length])
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) - node.level + 1] if node.level else []
            if home := ".".join([*base, *filter(None, [node.module])]):
                yield from (home, *(f"{home}.{each.name}" for each in node.names))


def _files_named_by(module: _Module, nodes: list[ast.AST]) -> Iterator[Path]:
    """A template beside it is a part of its code, and so is a folder of them."""
    if module.name.startswith(BUILT_IN_CONTROLLERS):
        return
    texts = {x.value for x in nodes if isinstance(x, ast.Constant)}
    for text in (x for x in texts if isinstance(x, str) and _RELATIVE_PATH.fullmatch(x)):
        with suppress(OSError):
            named = module.file.parent / text
            found = named.iterdir() if named.is_dir() and text in _OF_TEMPLATES else [named]
            yield from (x for x in found if x.is_file() and x.stat().st_size <= _LARGEST_FILE)


def _held_by(module: _Module) -> list[str]:
    """What it has imported by a computed name. A package holds whatever anyone has imported."""
    loaded = sys.modules.get(module.name)
    if loaded is None or module.file.name == "__init__.py":
        return []
    return [each.__name__ for each in vars(loaded).values() if type(each) is type(sys)]
