"""`wakeline new`: a project's files, from those in `template/`."""

import keyword
import sys
from dataclasses import asdict, dataclass
from importlib import resources
from importlib.util import find_spec
from pathlib import Path
from string import Template

from wakeline._internal.objects import builtin
from wakeline.errors import SetupError

_FILES = {
    "controller.py.in": "${module}.py",
    "test_controller.py.in": "test_${module}.py",
    "sample.yaml": "sample.yaml",
    "pyproject.toml.in": "pyproject.toml",
    "Dockerfile": "Dockerfile",
    "README.md": "README.md",
    "gitignore": ".gitignore",
}
_TAKEN_IN_TEMPLATE = ("Column", "ConfigMap", "Context", "Controller", "Field", "Metadata", "Model")


@dataclass(frozen=True)
class Project:
    name: str
    module: str
    kind: str
    singular: str
    plural: str
    group: str

    @classmethod
    def of(cls, name: str, kind: str | None, group: str) -> "Project":
        words = name.removesuffix("-operator").removesuffix("-controller").split("-")
        kind = kind or "".join(word.capitalize() for word in words)
        if kind in (*_TAKEN_IN_TEMPLATE, "Resource", "Status", "Path") or keyword.iskeyword(kind):
            raise SetupError(f"the new code uses the name {kind} itself: pass another as --kind")
        module = name.replace("-", "_")
        # A file called redis.py or queue.py would hide that library, or be hidden by it.
        if module in sys.stdlib_module_names or keyword.iskeyword(module) or _is_installed(module):
            module += "_operator"
        return cls(name, module, kind, kind.lower(), builtin.plural_of(group, kind), group)


def write(project: Project, folder: Path) -> None:
    values, templates = asdict(project), resources.files("wakeline.scaffold") / "template"
    try:
        folder.mkdir(exist_ok=True)
        if any(folder.iterdir()):
            raise SetupError(f"{folder} exists and is not empty: choose another name")
        for template, name in _FILES.items():
            text = Template(templates.joinpath(template).read_text()).substitute(values)
            (folder / Template(name).substitute(values)).write_text(text)
    except OSError as error:
        raise SetupError(f"cannot write to {folder}: {error.strerror}") from None


def _is_installed(module: str) -> bool:
    found = find_spec(module)
    return found is not None and found.origin is not None
