"""Loads a pass, data loader or metric from the Python file that a workflow names."""

import functools
import importlib.machinery
import importlib.util
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

from stt_workflows.errors import InputError, suggest
from stt_workflows.files import hash_file


def load_attribute(script: Path, name: str) -> Any:
    if not script.is_file():
        raise InputError(f"{script}: there is no such Python file. Check user_script.")
    module = _import(script, hash_file(script))
    if not hasattr(module, name):
        public = [key for key, value in vars(module).items() if getattr(value, "__module__", "") == module.__name__]
        raise InputError(f'{script}: it defines no "{name}". {suggest(name, public)}')
    return getattr(module, name)


@functools.cache
def _import(script: Path, content_hash: str) -> ModuleType:
    name = f"stt_user_{content_hash[:16]}"
    module = importlib.util.module_from_spec(importlib.machinery.ModuleSpec(name, None))
    sys.modules[name] = module
    module.__file__ = str(script)
    try:
        # Compiled from the source itself: a .pyc file can be stale after an edit within the same second.
        exec(compile(script.read_bytes(), script, "exec"), vars(module))
    except Exception as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(script)]
        line = lines[-1] if lines else getattr(error, "lineno", 1)
        raise InputError(f"{script}, line {line}: {type(error).__name__}: {error}. Fix the script.") from None
    return module
