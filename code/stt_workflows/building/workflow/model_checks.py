"""Whether the passes fit the input model, as far as that can be known without a download."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stt_workflows.building.model_files.checkpoint import family_of_checkpoint
from stt_workflows.building.model_files.graph_file import describe_graph_file, family_of_graph_file, find_graph_file
from stt_workflows.building.workflow.passes import Pass
from stt_workflows.building.workflow.problems import Document, Problem
from stt_workflows.building.workflow.space import candidates_of
from stt_workflows.building.workflow.spec import INPUT_FORMATS
from stt_workflows.errors import InputError, suggest
from stt_workflows.loading.installed import families, find_family
from stt_workflows.model.manifest import Graph

if TYPE_CHECKING:
    from stt_workflows.loading.family import Family


def model_problems(document: Document, passes: Mapping[str, Pass | None]) -> Iterator[Problem]:
    model = document.get("input_model")
    known = {name: each for name, each in passes.items() if each}
    if not isinstance(model, dict):
        return
    locations = candidates_of(model.get("model_path"))
    for location in locations:
        try:  # where there are several, each goes without the passes that are for the others
            yield from _problems_of(model, Path(str(location)), known if len(locations) == 1 else {})
        except InputError as error:
            yield Problem(("input_model", "model_path"), str(error))


def _problems_of(model: Document, path: Path, passes: Mapping[str, Pass]) -> Iterator[Problem]:
    form = INPUT_FORMATS.get(str(model.get("type", "HfModel")))
    is_here = path.is_absolute() and path.exists()
    pins = any(each.pinned_dimensions() for each in passes.values())
    if form == "onnx" and is_here and (path / "genai_config.json").is_file():
        raise InputError(
            f"{path} is a model for onnxruntime-genai, which is not run here. Build a package from its checkpoint, as "
            "with `run whisper_cpu.json --model CHECKPOINT`, and give that folder to --model."
        )
    if not passes:
        return
    folder = path / str(model.get("subfolder") or "")
    if form == "pytorch" and is_here and (folder / "config.json").exists():
        yield from _dimension_problems(passes, [find_family(family_of_checkpoint(folder, str(path)))], ())
    elif form == "pytorch" and pins:
        yield from _dimension_problems(passes, list(_possible_families(passes)), ())
    elif form and is_here and pins:
        file = find_graph_file(path, form)
        family = family_of_graph_file(file, Path(str(model["vocabulary"])) if model.get("vocabulary") else None)
        yield from _dimension_problems(passes, [find_family(family)], [describe_graph_file(file)[0]])


def family_problems(
    passes: Mapping[str, Pass], family: str, model_name: str, graphs: Sequence[Graph] = ()
) -> Iterator[Problem]:
    """For a chain that is about to run. A search may yet take out the passes that are for other families."""
    for name, step in passes.items():
        if step.families is not None and family not in step.families:
            yield Problem(
                ("passes", name),
                f"{type(step).__name__} is for {' and '.join(step.families)} models, and {model_name} is a {family} "
                "model. `init` writes a fitting workflow.",
            )
    yield from _dimension_problems(passes, [find_family(family)], graphs)


def _possible_families(passes: Mapping[str, Pass]) -> "Iterator[Family[Any]]":
    for name, family in families().items():
        if family.model_types and all(each.families is None or name in each.families for each in passes.values()):
            yield family


def _dimension_problems(
    passes: Mapping[str, Pass], possible: "Sequence[Family[Any]]", graphs: Sequence[Graph]
) -> Iterator[Problem]:
    if not possible or any(family.dimensions is None for family in possible):
        return
    known = [name for family in possible for name in family.dimensions or ()]
    known += [name for graph in graphs for name in graph.dimensions]
    for name, step in passes.items():
        for dimension in (each for each in step.pinned_dimensions() if each not in known):
            message = f'the model has no dimension "{dimension}" to pin. {suggest(dimension, known)}'
            yield Problem(("passes", name, "sizes", dimension), message)
