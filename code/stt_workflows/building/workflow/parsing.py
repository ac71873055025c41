"""From a workflow's text to JSON values. Comments and trailing commas are accepted."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import json5

from stt_workflows.building.workflow.problems import Document, JsonPath, Problem
from stt_workflows.errors import InputError, suggest
from stt_workflows.files import read_text
from stt_workflows.resources import resource_folder

MAX_CHARACTERS = 100_000
MAX_DEPTH = 24
_TOKENS = re.compile(
    r"//[^\n]*|/\*.*?(?:\*/|\Z)|[][{}]|(?<![\w$])(?P<key>[\w$]+)\s*:"
    r"""|(?P<string>"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')(?P<colon>\s*:)?""",
    re.DOTALL,
)
_PATH_KEY = re.compile(r"(_path|_dir|_script|_file|data_name|vocabulary|subfolder|schema|python|search)$")


class _Pairs(list[tuple[str, Any]]):
    """An object as it was written, duplicate keys and all."""


def shipped_workflows() -> dict[str, Path]:
    paths = sorted(resource_folder("workflows").glob("*.json"))
    return {path.name: path for path in paths if not path.name.endswith(".schema.json")}


def locate(workflow: Path) -> Path:
    """The file itself or, where there is none, the shipped workflow of that name."""
    if workflow.is_file() or workflow.is_fifo():
        return workflow
    shipped = shipped_workflows()
    found = shipped.get(str(workflow)) or shipped.get(f"{workflow}.json")
    if found:
        return found
    raise InputError(f"{workflow}: there is no such file or shipped workflow. {suggest(workflow.name, shipped)}")


def parse(path: Path) -> tuple[Document, list[Problem]]:
    text = read_text(path, limit_mib=1)
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"{path}: over the limit of {MAX_CHARACTERS:,} characters. Is it really a workflow?")
    _check_tokens(path, text)
    try:
        written = json5.loads(text, object_pairs_hook=_Pairs)
    except ValueError as error:
        reason = re.sub(r"^<string>:(\d+) (.*)", r"line \1: \2", str(error), flags=re.DOTALL)
        has_curly = re.search("[\u201c\u201d]", text)
        remedy = "Use straight quotation marks." if has_curly else "Check the commas, quotes and brackets there."
        raise InputError(f"{path}, {reason}. {remedy}") from None
    if not isinstance(written, _Pairs):
        raise InputError(f"{path}: a workflow is one JSON object. `init` writes one to start from.")
    return _plain(written), list(_duplicates(written, ()))


def _check_tokens(path: Path, text: str) -> None:
    depth = 0
    key = ""
    for token in _TOKENS.finditer(text):
        if token[0] in ("[", "{"):
            depth += 1
        elif token[0] in ("]", "}"):
            depth -= 1
        problem = None
        if depth > MAX_DEPTH:
            problem = f"nested deeper than the limit of {MAX_DEPTH} levels. Check the brackets."
        # JSON5 would quietly read "data\clips" as "dataclips", and "C:\temp" with a tab in it.
        elif token["string"] and _has_stray_backslash(token["string"], is_path=bool(_PATH_KEY.search(key))):
            problem = f"a single backslash in {token['string']}. Write / or \\\\ in paths."
        if token["key"]:
            key = token["key"]
        elif token["colon"]:
            key = token["string"][1:-1]
        if problem:
            raise InputError(f"{path}, line {text.count(chr(10), 0, token.start()) + 1}: {problem}")


def _has_stray_backslash(string: str, is_path: bool) -> bool:
    escapes = "\"'/" if is_path else "\"'/bfnrt"
    return bool(re.search(rf"\\(?![{escapes}]|u[0-9a-fA-F]{{4}})", string.replace("\\\\", "")))


def _plain(value: Any) -> Any:
    if isinstance(value, _Pairs):
        return {key: _plain(item) for key, item in value}
    if isinstance(value, str):  # json5 leaves an escaped surrogate pair as two halves
        return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return [_plain(item) for item in value] if isinstance(value, list) else value


def _duplicates(value: Any, path: JsonPath) -> Iterator[Problem]:
    if isinstance(value, list):
        seen = set()
        for key, item in value if isinstance(value, _Pairs) else enumerate(value):
            if key in seen:
                yield Problem((*path, key), "this key appears twice, and one would be lost. Rename or remove one.")
            seen.add(key)
            yield from _duplicates(item, (*path, key))
