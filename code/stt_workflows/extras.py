"""Libraries that only some jobs need are installed with an extra. This names the extra when one is missing."""

import importlib.util

from stt_workflows.errors import InputError


def require_extra(extra: str, module: str, needed_by: str) -> None:
    """Raises InputError unless that module is installed. `needed_by` opens the message."""
    if importlib.util.find_spec(module) is None:
        raise InputError(f'{needed_by} needs the extra "{extra}". {how_to_install(extra)}')


def how_to_install(extra: str) -> str:
    return f'Install stt-workflows again with it, as in: pip install ".[{extra}]"'
