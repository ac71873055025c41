"""Finds a pass by name: in a workflow's own script, then by entry point, then among Olive's."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from stt_workflows.building.user_code import load_attribute
from stt_workflows.building.workflow.passes import Pass
from stt_workflows.errors import InputError, suggest
from stt_workflows.registry import installed

ENTRY_KEYS = ("type", "optional", "user_script")
"""The keys of a pass's entry in a workflow that are not its options."""


def installed_passes() -> dict[str, type[Pass]]:
    return {name: entry.load() for name, entry in installed("passes").items()}


def provided_passes() -> dict[str, Any]:
    """The provider of each name that no installed pass has."""
    provided = {name: provider for provider in _providers() for name in provider.names()}
    return {name: provider for name, provider in provided.items() if name not in installed("passes")}


def _providers() -> list[Any]:
    """Modules with `names()`, `pass_class(name)`, and `advice()` for a user whose pass was not found."""
    return [entry.load() for entry in installed("pass_providers").values()]


def canonical_name(name: str) -> str:
    """Olive takes a pass's name in any letter case."""
    if name in installed("passes"):
        return name
    known_names = [*installed("passes"), *provided_passes()]
    return next((known for known in known_names if known.lower() == name.lower()), name)


def find_pass(entry: Mapping[str, Any]) -> type[Pass]:
    name = entry["type"]
    script = entry.get("user_script")
    if isinstance(script, str):
        found = load_attribute(Path(script), name)
    elif name in installed("passes"):
        found = installed("passes")[name].load()
    elif name in provided_passes():
        found = provided_passes()[name].pass_class(name)
    else:
        known = [*installed("passes"), *provided_passes()]
        remedies = [*(provider.advice() for provider in _providers()), suggest(name, known)]
        raise InputError(f'there is no pass "{name}". {" ".join(remedies).strip()}')
    if not (isinstance(found, type) and issubclass(found, Pass) and hasattr(found, "takes")):
        raise InputError(f'"{name}" is not a pass. Derive it from stt_workflows.plugin.Pass, and set `takes`.')
    return found


def options_of(entry: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in entry.items() if key not in ENTRY_KEYS}
