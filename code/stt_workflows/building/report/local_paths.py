"""Keeps this machine's paths out of a report, but for those of the inputs, which `reproduce` and `review` need."""

import re
from pathlib import Path
from typing import Any

from stt_workflows.building.report.records import Report

_NOT_NEEDED_AGAIN = ("output_dir", "cache_dir")
_MESSAGES = ("note", "notes", "warnings", "message", "explanation", "options", "picks")
# The folders of an absolute path. One after the first may have single spaces in its name.
_FOLDERS = re.compile(r"""(?<![^\s"'(=,])(?:~|[A-Za-z]:)?[/\\](?:[^\s/\\:"']+(?: [^\s/\\:"',]+){0,3}[/\\])+""")


def without_local_paths(report: Report) -> Report:
    fields = _with_short_paths(report.model_dump(exclude={"workflow"}))
    if report.workflow is not None:
        needed = {key: value for key, value in report.workflow.items() if key not in _NOT_NEEDED_AGAIN}
        fields["workflow"] = _from_home(needed)
    for row in fields["data"]:
        row["source"] = _from_home(row["source"])
    return Report.model_validate(fields)


def _with_short_paths(value: Any, is_message: bool = False) -> Any:
    """In a message, a path is cut down to its file's name."""
    if isinstance(value, dict):
        return {key: _with_short_paths(part, is_message or key in _MESSAGES) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [_with_short_paths(part, is_message) for part in value]
    return _FOLDERS.sub("", _home_as_tilde(value)) if is_message and isinstance(value, str) else value


def _from_home(value: Any) -> Any:
    """The home folder's name is often its owner's, and a workflow may say ~ in its place."""
    if isinstance(value, dict):
        return {key: _from_home(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [_from_home(part) for part in value]
    return _home_as_tilde(value) if isinstance(value, str) else value


def _home_as_tilde(text: str) -> str:
    for home in dict.fromkeys([Path.home(), Path.home().resolve()]):
        if home.parent != home:
            text = re.sub(rf"(?<![^\s\"'(=,]){re.escape(str(home))}(?![^/\\])", "~", text)
    return text
