"""The choices that a workflow leaves to a search: options with candidates, and optional passes."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from stt_workflows.building.workflow.problems import Document, objects_in
from stt_workflows.building.workflow.schema import SEARCH_KEY


@dataclass(frozen=True)
class Choice:
    owner: str | None
    """A pass's name, or None for the input model."""
    option: str | None
    """None for whether the pass runs at all."""
    candidates: Sequence[Any]

    @property
    def label(self) -> str:
        return "model" if self.owner is None else ".".join(filter(None, (self.owner, self.option)))


def is_searched(value: object) -> bool:
    return isinstance(value, dict) and isinstance(value.get(SEARCH_KEY), list) and bool(value[SEARCH_KEY])


def candidates_of(value: Any) -> list[Any]:
    return list(value[SEARCH_KEY]) if is_searched(value) else [value]


def choices_in(document: Document) -> list[Choice]:
    choices = []
    model = document.get("input_model")
    if isinstance(model, dict) and is_searched(model.get("model_path")):
        choices.append(Choice(None, "model_path", candidates_of(model["model_path"])))
    for name, entry in objects_in(document.get("passes")):
        if entry.get("optional") is True:
            choices.append(Choice(name, None, [True, False]))
        choices += [Choice(name, key, candidates_of(value)) for key, value in entry.items() if is_searched(value)]
    return choices


def choose(document: Document, picks: Sequence[int]) -> Document:
    """The plain workflow that takes the numbered candidate of each choice."""
    plain = copy.deepcopy(document)
    for choice, pick in zip(choices_in(document), picks, strict=True):
        value = choice.candidates[pick]
        if choice.owner is None:
            plain["input_model"]["model_path"] = value
        elif choice.option is None and not value:
            del plain["passes"][choice.owner]
        elif choice.option is None:
            del plain["passes"][choice.owner]["optional"]
        elif choice.owner in plain["passes"]:
            plain["passes"][choice.owner][choice.option] = value
    plain.pop("search_strategy", None)
    return plain


def first_candidate(document: Document) -> Document:
    return choose(document, [0] * len(choices_in(document)))
