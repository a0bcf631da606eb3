"""Writes `wakeline/kinds/` from the installed `kubernetes` package. `make kinds` runs this."""

import re
import subprocess
import sys
from collections import defaultdict
from datetime import datetime
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, NamedTuple, Union, get_args, get_origin

from kubernetes import client
from pydantic import BaseModel

from wakeline._internal.encoding import fields
from wakeline._internal.objects import builtin

FOLDER = Path(__file__).parents[2] / "wakeline/kinds"
IN_THE_REFERENCE = ["ConfigMap", "Namespace", "Pod", "Secret"]
GENERATED = "`make kinds` writes this file, from the `kubernetes` package."

PATH = re.compile(
    r"/apis?(?:/(?P<group>[^/]+))?/(?P<version>v\w+)"
    r"(?P<namespace>/namespaces/\{namespace\})?/(?P<plural>\w+)(?:/\{name\})?"
)


class Found(NamedTuple):
    group: str
    version: str
    name: str
    plural: str
    namespaced: bool
    model: type[BaseModel]


def kinds_in(api_source):
    """Each kind that an API class can create or read, by the paths of those two methods."""
    methods = r"def ((?:create|read)_\w+)\(\n.*?\) -> ([^:\n]+):.*?resource_path='(.*?)'"
    found = {}
    for _, result, path in re.findall(methods, api_source, re.DOTALL):
        model = re.search(r"\b[A-Za-z]*?V\d+(?:(?:alpha|beta)\d+)?(\w+)", result)
        if (place := PATH.fullmatch(path)) and model:
            names = place["group"] or "", place["version"], model[1], place["plural"]
            found[model[1]] = Found(*names, bool(place["namespace"]), getattr(client, model[0]))
    return [found[name] for name in sorted(found)]


def all_kinds():
    """By the module that holds them."""
    files = sorted(Path(client.__file__).with_name("api").glob("*_v[0-9]*_api.py"))
    by_module = {file.stem.removesuffix("_api"): kinds_in(file.read_text()) for file in files}
    return {module: kinds for module, kinds in by_module.items() if kinds}


def spelt(annotation):
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return spelt(arguments[0])
    if origin in (Union, UnionType):  # Bytes stay in base64, as Kubernetes sends them.
        return " | ".join(each for each in map(spelt, arguments) if each != "bytes")
    if origin:
        return f"{origin.__name__}[{', '.join(map(spelt, arguments))}]"
    if annotation in (NoneType, Any, datetime):
        return {NoneType: "None", Any: "Any", datetime: "datetime"}[annotation]
    return (
        f"client.{annotation.__name__}"
        if issubclass(annotation, BaseModel)
        else annotation.__name__
    )


def declaration(name, field):
    key, hint = field.serialization_alias or name, spelt(field.annotation)
    assert fields.camel(name) == key, f"{key} needs an alias"
    part = next(iter(get_args(field.annotation)), field.annotation)
    if name in ("spec", "status") and isinstance(part, type) and issubclass(part, BaseModel):
        # Neither is None in an object that was read, so its readers need not check.
        if not any(each.is_required() for each in part.model_fields.values()):
            return f"{name}: {spelt(part)} = Field(default_factory={spelt(part)})"
        if name == "spec":
            return f"{name}: {spelt(part)}"
        return f"{name}: {spelt(part)} = Field(default_factory=empty({spelt(part)}))"
    if name == "data" and hint == "dict[str, str] | None":  # Nor is that of a ConfigMap.
        return "data: dict[str, str] = Field(default_factory=dict)"
    if field.is_required() and hint.startswith("client."):
        return f"{name}: {hint}"
    # The API server sends null for some fields that its own schema requires.
    return f"{name}: {hint.removesuffix(' | None')} | None = None"


def class_of(kind):
    keywords = f'group="{kind.group}", version="{kind.version}"'
    if kind.plural != builtin.plural_of(kind.group, kind.name):
        keywords += f', plural="{kind.plural}"'
    if not kind.namespaced:
        keywords += ", namespaced=False"
    lines = [
        declaration(name, field)
        for name, field in kind.model.model_fields.items()
        if name not in ("api_version", "kind", "metadata")
    ]
    return f"class {kind.name}(TypedKind, {keywords}):\n    " + "\n    ".join(lines)


def module_of(kinds):
    api_version = f"{kinds[0].group}/{kinds[0].version}".removeprefix("/")
    lines = [
        f'"""The kinds of {api_version}.\n\n{GENERATED}\n"""',
        "from datetime import datetime\nfrom typing import Any",
        "from kubernetes import client\nfrom pydantic import Field",
        "from wakeline._internal.models.typed_kind import TypedKind, empty",
    ]
    if api_version == "v1":
        lines.append("from wakeline.kinds.secret import Secret as Secret")
    return "\n\n".join(lines + [class_of(each) for each in kinds if each.name != "Secret"])


def package_of(by_module):
    """A name that several groups have is core's. Its version is the newest stable one."""
    homes = defaultdict(list)
    for module, kinds in by_module.items():
        for kind in kinds:
            if re.fullmatch(r"v\d+", kind.version) and kind.name != "Secret":
                homes[kind.name].append((not kind.group, kind.version, module))
    chosen = {name: max(candidates)[2] for name, candidates in sorted(homes.items())}
    imports = "\n".join(
        f"    from wakeline.kinds.{module} import {name} as {name}"
        for name, module in chosen.items()
    )
    return f'''"""Kubernetes' own kinds. A group's module is imported when it is first used.

{GENERATED}
"""

from typing import TYPE_CHECKING

from wakeline._internal.support import lazy
from wakeline.kinds.secret import Secret

if TYPE_CHECKING:
{imports}

__all__ = {IN_THE_REFERENCE}

_HOMES = {chosen}

if not TYPE_CHECKING:  # Hidden, so that type checkers still report a misspelt name.
    __getattr__ = lazy.finder_in_modules(__name__, _HOMES)
'''


def write(folder):
    by_module = all_kinds()
    for stale in folder.glob("*_v[0-9]*.py"):
        stale.unlink()
    for module, kinds in by_module.items():
        (folder / f"{module}.py").write_text(module_of(kinds))
    (folder / "__init__.py").write_text(package_of(by_module))
    settings = ["--quiet", f"--config={FOLDER.parents[1] / 'pyproject.toml'}", folder]
    subprocess.run([sys.executable, "-m", "ruff", "check", "--fix-only", *settings], check=True)
    subprocess.run([sys.executable, "-m", "ruff", "format", *settings], check=True)


if __name__ == "__main__":
    write(FOLDER)
