"""The backends that are installed. Checking a workflow imports this module, so it imports nothing heavy itself."""

import contextlib
from typing import TYPE_CHECKING

from stt_workflows.registry import installed, load_plug_in

if TYPE_CHECKING:
    from stt_workflows.devices.backend import Backend


def find_backend(name: str) -> "type[Backend]":
    backend: type[Backend] = load_plug_in("backends", name)
    return backend


def importable_backends() -> "list[type[Backend]]":
    """Those named FORMAT.DEVICE come last. A package installs only its own backend's library."""
    found = []
    for name in sorted(installed("backends"), key=lambda name: ("." not in name, name), reverse=True):
        with contextlib.suppress(ModuleNotFoundError):
            found.append(find_backend(name))
    return found


def backend_name(form: str, chosen: str | None = None) -> str:
    """Unless one is chosen: the one that is named after the format, or else any that runs it."""
    if chosen or form in installed("backends"):
        return chosen or form
    return next((name for name in installed("backends") if form in find_backend(name).formats), form)
