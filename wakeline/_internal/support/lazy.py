"""A package's public names, each imported on first use. `wakeline --help` needs none of them."""

from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from typing import Any


def finder(package: str, public: Sequence[str], homes: Sequence[str]) -> Callable[[str], Any]:
    """The package's `__getattr__`. It looks in these modules of `wakeline`, in this order."""

    def find(name: str) -> Any:
        if name in public:
            for home in homes:
                if hasattr(module := import_module(f"wakeline.{home}"), name):
                    return getattr(module, name)
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return find


def finder_in_modules(package: str, homes: Mapping[str, str]) -> Callable[[str], Any]:
    """As `finder`, where `homes` has the package's own module for each name."""

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(f"{package}.{homes[name]}"), name)

    return find
