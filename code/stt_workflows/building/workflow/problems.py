"""Mistakes in a workflow are gathered, and reported together with their JSON paths."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

Document: TypeAlias = dict[str, Any]
JsonPath: TypeAlias = Sequence[str | int]


@dataclass(frozen=True)
class Problem:
    path: JsonPath
    message: str

    def __str__(self) -> str:
        return f"{json_path(self.path)}: {self.message}"


def json_path(path: JsonPath) -> str:
    steps = (f".{step}" if re.fullmatch(r"[A-Za-z_]\w*", str(step)) else f"[{json.dumps(step)}]" for step in path)
    return "$" + "".join(steps)


def objects_in(container: object) -> Iterator[tuple[Any, Document]]:
    """The objects in a list or an object, with their keys. It lets checks walk a file that has other mistakes."""
    listed = container if isinstance(container, list) else []
    items = container.items() if isinstance(container, dict) else enumerate(listed)
    return ((key, value) for key, value in items if isinstance(value, dict))


def metrics_in(document: Document) -> Iterator[tuple[JsonPath, Document]]:
    for name, evaluator in objects_in(document.get("evaluators")):
        for index, metric in objects_in(evaluator.get("metrics")):
            yield ("evaluators", name, "metrics", index), metric
