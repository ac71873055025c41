"""Every mistake that can be found in a workflow without downloading or running anything."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from stt_workflows.building.datasets.source import HUB_PREFIX, SAMPLE
from stt_workflows.building.workflow.chain import chain_problems
from stt_workflows.building.workflow.model_checks import model_problems
from stt_workflows.building.workflow.passes import Pass
from stt_workflows.building.workflow.problems import Document, JsonPath, Problem, metrics_in, objects_in
from stt_workflows.building.workflow.registry import find_pass, options_of
from stt_workflows.building.workflow.schema import frame_schema, pass_schema
from stt_workflows.building.workflow.schema_check import schema_problems
from stt_workflows.building.workflow.space import candidates_of, choices_in, first_candidate
from stt_workflows.building.workflow.spec import FIGURES
from stt_workflows.errors import InputError, suggest
from stt_workflows.registry import installed

SPEAKER_PASSES = ("speaker_model", "passes")


def find_problems(document: Document) -> list[Problem]:
    problems = list(
        schema_problems({key: value for key, value in document.items() if key != "pass_flows"}, frame_schema())
    )
    if "pass_flows" in document:
        remedy = 'For alternatives, mark passes "optional".'
        problems.append(Problem(("pass_flows",), f"one flow of defined passes is supported. {remedy}"))
    passes: dict[str, Pass | None] = {}
    for name, entry in objects_in(first_candidate(document).get("passes")):
        passes[name] = _checked_pass(("passes", name), document["passes"][name], entry, problems)
    problems += chain_problems(document, passes)
    problems += model_problems(document, passes)
    problems += _speaker_model_problems(document)
    problems += _undefined_names(document)
    problems += _problems_without_passes(document)
    problems += _metric_problems(document)
    problems += _system_problems(document)
    problems += _against_problems(document)
    problems += _missing_paths(document)
    return problems


def _checked_pass(path: JsonPath, written: Document, entry: Document, problems: list[Problem]) -> Pass | None:
    """The pass, with whatever options are usable, so that the chain can be checked in spite of the others."""
    if not isinstance(entry.get("type"), str):
        return None
    try:
        pass_class = find_pass(entry)
    except InputError as error:
        problems.append(Problem((*path, "type"), str(error)))
        return None
    wrong = list(schema_problems(written, pass_schema(pass_class), path))
    problems += wrong
    try:
        return pass_class.model_validate(options_of(entry))
    except ValidationError as error:
        if not wrong:
            problems += (
                Problem((*path, *each["loc"]), each["msg"].removeprefix("Value error, ")) for each in error.errors()
            )
        return pass_class.model_construct()


def _speaker_model_problems(document: Document) -> Iterator[Problem]:
    model = document.get("speaker_model")
    if not isinstance(model, dict):
        return
    if choices_in({"passes": model.get("passes")}):
        yield Problem(SPEAKER_PASSES, "these cannot be searched. Give each option one value.")
        return
    problems: list[Problem] = []
    passes = {}
    for name, entry in objects_in(model.get("passes")):
        passes[name] = _checked_pass((*SPEAKER_PASSES, name), entry, entry, problems)
        if entry.get("data_config"):
            remedy = "Take a pass that quantises only the weights."
            yield Problem((*SPEAKER_PASSES, name, "data_config"), f"a speaker encoder is not calibrated. {remedy}")
    yield from problems
    for problem in chain_problems({}, passes):
        yield Problem(("speaker_model", *problem.path), problem.message)


def _undefined_names(document: Document) -> Iterator[Problem]:
    data_names: list[str] = []
    for index, config in objects_in(document.get("data_configs")):
        if config.get("name") in data_names:
            yield Problem(("data_configs", index, "name"), "an earlier data config has this name. Rename one.")
        data_names.append(str(config.get("name")))
    users = [(("passes", name), entry) for name, entry in objects_in(document.get("passes"))]
    for path, user in [*users, *metrics_in(document)]:
        for name in candidates_of(user.get("data_config")):
            yield from _undefined((*path, "data_config"), name, "data config", data_names)
    for key, section, kind in (("target", "systems", "system"), ("evaluator", "evaluators", "evaluator")):
        defined = [name for name, _ in objects_in(document.get(section))]
        yield from _undefined((key,), document.get(key), kind, defined)
        if key not in document and len(defined) > 1:
            yield Problem(
                (key,), f"there are several {section}, so one must be named here: {', '.join(map(str, defined))}."
            )


def _undefined(path: JsonPath, name: object, kind: str, defined: Iterable[Any]) -> Iterator[Problem]:
    known = [str(each) for each in defined]
    if isinstance(name, str) and name not in known:
        yield Problem(path, f'no {kind} is called "{name}". {suggest(name, known)}')


def _problems_without_passes(document: Document) -> Iterator[Problem]:
    if document.get("passes"):
        return
    if document.get("evaluator", "") is None:
        yield Problem(("passes",), "there is nothing to build and nothing to measure. Add passes or an evaluator.")
    if document.get("emulation") is not None:
        yield Problem(("emulation",), "only a workflow with passes can emulate. Remove it, or use `verify`.")
    if choices_in(document):
        yield Problem(("passes",), "a choice among models needs passes. Or measure each, and use `compare`.")


def _against_problems(document: Document) -> Iterator[Problem]:
    against = document.get("against")
    if not isinstance(against, dict):
        return
    if against and document.get("evaluator", "") is None:
        yield Problem(("against",), "the workflow measures nothing to compare with. Add an evaluator.")
    for name in against:
        problem = row_name_problem(name, [each for each, _ in objects_in(document.get("passes"))])
        if problem:
            yield Problem(("against", name), problem)


def row_name_problem(name: str, passes: Iterable[object] = ()) -> str | None:
    taken = {"input", "input in our runtime", "original", "package", "model", *(str(each).lower() for each in passes)}
    if name.strip() and name.lower() not in taken and not name.lower().startswith("candidate "):
        return None
    return f'"{name}" cannot name a row of the report, since one of ours may have it. Choose another, such as "today".'


def _system_problems(document: Document) -> Iterator[Problem]:
    for name, system in objects_in(document.get("systems")):
        if (system.get("type") == "DaskSystem") != ("address" in system):
            yield Problem(
                ("systems", name, "address"), "a DaskSystem, and only that, needs the scheduler's address here."
            )
        for index, accelerator in objects_in(system.get("accelerators")):
            path = ("systems", name, "accelerators", index, "backend")
            yield from _undefined(path, accelerator.get("backend"), "installed backend", installed("backends"))


def _metric_problems(document: Document) -> Iterator[Problem]:
    for path, metric in metrics_in(document):
        kind = str(metric.get("type"))
        if kind == "custom" and not metric.get("user_config"):
            yield Problem((*path, "user_config"), "a custom metric needs user_script and metric_func here.")
        for index, figure in objects_in(metric.get("sub_types")):
            place = (*path, "sub_types", index)
            if kind in FIGURES:
                yield from _undefined((*place, "name"), figure.get("name"), f"{kind} figure", FIGURES[kind])
            if kind == "speakers" and figure.get("priority"):
                yield Problem((*place, "priority"), "a search does not measure its candidates' speakers. Remove it.")
            goal = figure.get("goal")
            is_relative = isinstance(goal, dict) and goal.get("type") != "threshold"
            is_relative |= bool(goal) and figure.get("name") == "disagreement" and "when" not in figure
            if is_relative and kind == "live":
                yield Problem((*place, "goal"), 'the input model gives no live captions. Use the type "threshold".')
            elif is_relative and not document.get("passes"):
                yield Problem((*place, "goal"), "without passes there is nothing to compare with. Use a threshold.")
            elif is_relative and document.get("evaluate_input_model") is False:
                yield Problem(
                    (*place, "goal"), "this goal is relative to the input model. Set evaluate_input_model to true."
                )


def _missing_paths(document: Document) -> Iterator[Problem]:
    named: list[tuple[JsonPath, object]] = []
    model = document.get("input_model")
    if isinstance(model, dict):
        models = candidates_of(model.get("model_path")) if document.get("passes") else []
        named += [(("input_model", "model_path"), name) for name in models]
        named += [(("input_model", key), model.get(key)) for key in ("vocabulary", "adapter_path", "licence_file")]
    speaker_model = document.get("speaker_model")
    if isinstance(speaker_model, dict):
        named += [(("speaker_model", key), speaker_model.get(key)) for key in ("model_path", "licence_file")]
    for index, config in objects_in(document.get("data_configs")):
        source = config.get("load_dataset_config")
        if isinstance(source, dict):
            for key in ("data_name", "user_script"):
                values = source[key] if isinstance(source.get(key), list) else [source.get(key)]
                named += [(("data_configs", index, "load_dataset_config", key), value) for value in values]
    named.append((("referee",), document.get("referee")))
    against = document.get("against")
    if isinstance(against, dict):
        named += [(("against", name), path) for name, path in against.items()]
    for path, metric in metrics_in(document):
        script = metric.get("user_config")
        if isinstance(script, dict):
            named.append(((*path, "user_config", "user_script"), script.get("user_script")))
    for path, name in named:
        if not isinstance(name, str) or name == SAMPLE or name.startswith(HUB_PREFIX):
            continue
        if name.startswith("builtin:"):
            yield Problem(path, f'there is no "{name}". {suggest(name, [SAMPLE])}')
        elif Path(name).is_absolute() and not Path(name).exists():
            yield Problem(path, f"{name} does not exist. A path in a workflow is relative to the workflow's file.")
