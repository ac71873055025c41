"""Finds plug-ins by entry point. Ours are declared like anyone's, in pyproject.toml."""

import functools
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from stt_workflows.errors import InputError, suggest

_KINDS = {"families": "model family", "backends": "backend"}
_OUR_DISTRIBUTIONS = ("stt-workflows", "stt-workflows-runtime")

_all_entry_points = functools.cache(entry_points)  # each scan reads every installed distribution


@functools.cache
def installed(group: str) -> dict[str, EntryPoint]:
    """`group` is "passes", "pass_providers", "families" or "backends"."""
    entries = _all_entry_points().select(group=f"stt_workflows.{group}")
    return {entry.name: entry for entry in sorted(entries, key=lambda entry: entry.name)}


def load_plug_in(group: str, name: str) -> Any:
    """The class of a family or a backend."""
    if name not in installed(group):
        remedy = f"{suggest(name, installed(group))} Or install its plug-in."
        raise InputError(f'No {_KINDS[group]} "{name}" is installed. {remedy}')
    return installed(group)[name].load()


def is_built_in(entry: EntryPoint) -> bool:
    return entry.dist is not None and entry.dist.name.replace("_", "-") in _OUR_DISTRIBUTIONS
