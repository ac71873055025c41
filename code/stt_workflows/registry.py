"""Finds plug-ins by entry point. Ours are declared like anyone's, in pyproject.toml."""

import functools
from importlib.metadata import EntryPoint, entry_points
from typing import TYPE_CHECKING, Any

from stt_workflows.errors import InputError, suggest

if TYPE_CHECKING:
    from stt_workflows.runtime.backend import Backend
    from stt_workflows.runtime.family import Family

_all_entry_points = functools.cache(entry_points)  # each scan reads every installed distribution


@functools.cache
def installed(group: str) -> dict[str, EntryPoint]:
    """`group` is "passes", "pass_providers", "families" or "backends"."""
    return dict(
        sorted({each.name: each for each in _all_entry_points().select(group=f"stt_workflows.{group}")}.items())
    )


def find_family(name: str) -> "Family[Any]":
    family: Family[Any] = _load("families", "model family", name)()
    return family


def find_backend(name: str) -> "type[Backend]":
    backend: type[Backend] = _load("backends", "backend", name)
    return backend


def families() -> "dict[str, Family[Any]]":
    return {name: find_family(name) for name in installed("families")}


def _load(group: str, kind: str, name: str) -> Any:
    if name not in installed(group):
        raise InputError(f'No {kind} "{name}" is installed. {suggest(name, installed(group))} Or install its plug-in.')
    return installed(group)[name].load()
