"""From a workflow file and the command line's overrides to a checked workflow."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from stt_workflows.building.workflow.checks import SPEAKER_PASSES, find_problems
from stt_workflows.building.workflow.defaults import fill_defaults, fill_model_type
from stt_workflows.building.workflow.olive.upgrade import upgrade
from stt_workflows.building.workflow.overrides import Overrides, StrPath, set_value
from stt_workflows.building.workflow.parsing import locate, parse
from stt_workflows.building.workflow.passes import Pass
from stt_workflows.building.workflow.paths import resolve_paths
from stt_workflows.building.workflow.problems import Document, JsonPath, Problem, json_path
from stt_workflows.building.workflow.registry import find_pass, options_of
from stt_workflows.building.workflow.space import first_candidate
from stt_workflows.building.workflow.spec import WorkflowSpec
from stt_workflows.errors import InputError
from stt_workflows.files import hash_file


@dataclass(frozen=True)
class Step:
    name: str
    type: str
    action: Pass
    script_sha256: str | None = None
    section: JsonPath = ("passes",)
    """Where the workflow lists it."""


@dataclass(frozen=True)
class Workflow:
    name: str
    document: Document
    """In the flat form, with overrides applied and paths absolute."""
    spec: WorkflowSpec
    """With the first candidate wherever the document lists several."""
    steps: tuple[Step, ...]
    notices: tuple[str, ...] = ()
    speaker_steps: tuple[Step, ...] = ()


def load_workflow(workflow: StrPath, overrides: Overrides | None = None) -> Workflow:
    overrides = overrides or Overrides()
    path = locate(Path(workflow))
    document, problems = parse(path)
    notices = upgrade(document, str(workflow))
    resolve_paths(document, Path.cwd() if path.is_fifo() else path.resolve().parent)
    for key, value in overrides.settings.items():
        set_value(document, key, value)
    resolve_paths(document, Path.cwd())
    fill_defaults(document)
    notices += overrides.apply(document)
    fill_model_type(document)
    return checked_workflow(str(workflow), document, problems, notices)


def checked_workflow(
    name: str, document: Document, known: list[Problem] | None = None, notices: list[str] | None = None
) -> Workflow:
    problems = [*(known or []), *find_problems(document)]
    plain = first_candidate(document) | {"search_strategy": document.get("search_strategy")}
    try:
        spec = WorkflowSpec.model_validate(plain)
    except ValidationError as error:
        problems = problems or [Problem(each["loc"], f"{each['msg']}.") for each in error.errors()]
    lines = list(dict.fromkeys(map(str, problems)))
    if lines:
        count = f"{len(lines)} mistakes" if len(lines) > 1 else "a mistake"
        raise InputError("\n  ".join([f"{name} has {count}:", *lines]))

    steps = tuple(_step(step_name, entry) for step_name, entry in spec.passes.items())
    ignored = [
        f"{json_path(('passes', step.name, option))} has no effect: {reason}"
        for step in steps
        for option, reason in step.action.ignored_options().items()
    ]
    standing_in = [step for step in steps if step.action.stands_in]
    stand_ins = [f"{json_path(('passes', step.name))}: {step.action.stands_in}" for step in standing_in]
    all_notices = (*(notices or []), *stand_ins, *ignored, *_unbuilt(spec))
    speaker_passes = spec.speaker_model.passes if spec.speaker_model else {}
    speaker_steps = tuple(_step(step_name, entry, SPEAKER_PASSES) for step_name, entry in speaker_passes.items())
    return Workflow(Path(name).name, document, spec, steps, all_notices, speaker_steps)


def _unbuilt(spec: WorkflowSpec) -> list[str]:
    """A workflow that only measures is often checked before the one that builds its model has run."""
    path = Path(spec.input_model.model_path)
    is_missing = not spec.passes and path.is_absolute() and not path.exists()
    if not is_missing:
        return []
    return [f"$.input_model.model_path: {path} does not exist yet. Build it before this runs."]


def _step(name: str, entry: Document, section: JsonPath = ("passes",)) -> Step:
    script = entry.get("user_script")
    action = find_pass(entry).model_validate(options_of(entry))
    return Step(name, entry["type"], action, hash_file(Path(script)) if script else None, section)
