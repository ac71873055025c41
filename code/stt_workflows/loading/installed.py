"""The families that are installed. Checking a workflow imports this module, so it imports nothing heavy itself."""

import logging
from typing import TYPE_CHECKING, Any

from stt_workflows.registry import installed, is_built_in, load_plug_in

if TYPE_CHECKING:
    from stt_workflows.loading.family import Family


def find_family(name: str) -> "Family[Any]":
    family: Family[Any] = load_plug_in("families", name)()
    return family


def families() -> "dict[str, Family[Any]]":
    """Others' come first, since ours take any graph file. One that cannot be imported stops none of the rest."""
    found = {}
    for entry in sorted(installed("families").values(), key=is_built_in):
        try:
            found[entry.name] = find_family(entry.name)
        except ImportError as error:
            logging.getLogger(__name__).warning('The family "%s" (%s) is left out: %s', entry.name, entry.value, error)
    return found
