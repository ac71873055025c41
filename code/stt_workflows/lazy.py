"""Public names that are imported on first use: `--help` stays quick, and a package's runtime lacks some libraries."""

import importlib
from collections.abc import Callable, Mapping
from typing import Any


def lazy_names(names_by_module: Mapping[str, str]) -> Callable[[str], Any]:
    """A module's `__getattr__`."""

    def find(name: str) -> Any:
        for module, names in names_by_module.items():
            if name in names.split():
                return getattr(importlib.import_module(f"stt_workflows.{module}"), name)
        raise AttributeError(f"stt_workflows has no public name {name!r} here")

    return find
