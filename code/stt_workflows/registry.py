"""Finds plug-ins by entry point. Ours are declared like anyone's, in pyproject.toml."""

import contextlib
import functools
import logging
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


def importable_backends() -> "list[type[Backend]]":
    """Specialists come last. A package installs only its own backend's library."""
    found = []
    for name in sorted(installed("backends"), key=lambda name: ("." not in name, name), reverse=True):
        with contextlib.suppress(ModuleNotFoundError):
            found.append(find_backend(name))
    return found


def families() -> "dict[str, Family[Any]]":
    """Others' come first, since ours take any graph file. One that cannot be imported stops none of the rest."""
    found = {}
    for name, entry in sorted(installed("families").items(), key=lambda each: is_built_in(each[1])):
        try:
            found[name] = find_family(name)
        except ImportError as error:
            logging.getLogger(__name__).warning('The family "%s" (%s) is left out: %s', name, entry.value, error)
    return found


def backend_name(form: str, chosen: str | None = None) -> str:
    """Unless one is chosen: the one that is named after the format, or else any that runs it."""
    if chosen or form in installed("backends"):
        return chosen or form
    return next((name for name in installed("backends") if form in find_backend(name).formats), form)


def is_built_in(entry: EntryPoint) -> bool:
    return entry.dist is not None and entry.dist.name.replace("_", "-") in ("stt-workflows", "stt-workflows-runtime")


def _load(group: str, kind: str, name: str) -> Any:
    if name not in installed(group):
        raise InputError(f'No {kind} "{name}" is installed. {suggest(name, installed(group))} Or install its plug-in.')
    return installed(group)[name].load()
