"""Runs a workflow's passes in order, each from the cache where it can be."""

import functools
import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import ValidationError

from stt_workflows.building.datasets.dataset import Dataset
from stt_workflows.building.evaluation.machine import library_versions
from stt_workflows.building.model_files.checkpoint import Checkpoint
from stt_workflows.building.report.records import PassRow
from stt_workflows.building.runs.chain.cache import Cache, PassRecord
from stt_workflows.building.runs.chain.input_model import open_checkpoint
from stt_workflows.building.workflow.loading import Step
from stt_workflows.building.workflow.model_checks import family_problems
from stt_workflows.building.workflow.passes import Pass, PassContext
from stt_workflows.building.workflow.problems import json_path
from stt_workflows.errors import InputError, WorkError, one_line
from stt_workflows.files import hash_json
from stt_workflows.memory import return_freed_memory
from stt_workflows.model.folder import Model
from stt_workflows.model.manifest import AppliedPass, Segmentation
from stt_workflows.records import first_problem

_SLOW_TO_CHECK_MIB = 500

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Stage:
    """The model after one pass."""

    model: Model
    row: PassRow


@dataclass(frozen=True)
class Calibration:
    dataset: Dataset
    segmentation: Segmentation


@dataclass(frozen=True)
class Chain:
    cache: Cache
    calibrations: Mapping[str, Calibration]
    threads: int | None

    def check(self, model: Model, steps: Sequence[Step]) -> None:
        """Refuses passes that do not fit the model, or lack their libraries."""
        manifest = model.manifest
        actions = {step.name: step.action for step in steps}
        for problem in family_problems(actions, manifest.family, manifest.source.name, manifest.graphs):
            raise InputError(str(replace(problem, path=(*steps[0].section, *problem.path[1:]))))
        for step in steps:
            step.action.check_installed()

    def run(self, model: Model, steps: Sequence[Step]) -> Iterator[Stage]:
        self.check(model, steps)
        content = hash_json(model.manifest.model_dump(mode="json"))
        for number, step in enumerate(steps, 1):
            log.info("[%d/%d] %s (%s)", number, len(steps), step.name, step.type)
            started = time.perf_counter()
            entry, cached = self.cache.obtain(self._key(content, step), functools.partial(self._build, model, step))
            model = entry.model
            content = entry.sha256
            row = PassRow(
                name=step.name,
                type=step.type,
                cached=cached,
                seconds=round(time.perf_counter() - started, 2),
                options=step.action.model_dump(mode="json"),
                sha256=content,
                size_mib=round(model.size_mib(), 1),
                notes=entry.record.notes,
                warnings=entry.record.warnings,
            )
            log.info("      %s", "cached" if cached else f"done in {row.seconds:.1f} s")
            for warning in row.warnings:
                log.warning("%s: %s", step.name, warning)
            yield Stage(model, row)

    def _key(self, input_content: str, step: Step) -> str:
        action = step.action
        data = self.calibrations.get(action.data_name() or "")
        hashes = data and [
            data.dataset.audio_sha256(),
            data.dataset.references_sha256(),
            data.segmentation.model_dump(),
        ]
        code = [step.type, action.version, step.script_sha256, action.environment()]
        key = {"input": input_content, "pass": code, "options": action.model_dump(mode="json"), "data": hashes}
        return hash_json(key | {"libraries": library_versions(("stt-workflows", "numpy", *action.libraries))})

    def _build(self, model: Model, step: Step, output: Path) -> PassRecord:
        action = step.action
        manifest = model.manifest
        data = self.calibrations.get(action.data_name() or "")
        context = PassContext(output, self.threads, data.dataset if data else None)
        started = time.perf_counter()
        if manifest.passes:
            model.copy_assets(output)
        try:
            changed = action.run(model.changed(segmentation=data.segmentation) if data else model, context)
            result = Model(output, changed.manifest).changed(
                settings=_checked_settings(changed),
                format=action.gives or manifest.format,
                traits=tuple(dict.fromkeys([*changed.manifest.traits, *action.added_traits()])),
                passes=(*manifest.passes, AppliedPass(type=step.type, options=action.model_dump(mode="json"))),
                segmentation=manifest.segmentation,
                files=Checkpoint("", output).weight_sizes() if (action.gives or manifest.format) == "pytorch" else {},
                hashes={},
            )
            result.save_manifest()
            if action.preserves_output():
                if result.size_mib() > _SLOW_TO_CHECK_MIB:
                    log.info("      checking the result against its input")
                context.notes["difference_from_input"] = _checked_difference(model, result, context)
        except InputError as error:
            raise InputError(f"{json_path(step.section)}.{step.name}: {error}") from None
        except OSError:
            raise
        except Exception as error:  # a pass calls libraries that raise anything
            raise WorkError(f'The pass "{step.name}" ({step.type}) failed: {one_line(error)}') from error
        return_freed_memory()
        seconds = round(time.perf_counter() - started, 2)
        return PassRecord(
            type=step.type,
            source=manifest.source.name,
            seconds=seconds,
            notes=context.notes,
            warnings=context.warnings,
            is_reusable=context.is_reusable,
        )


def run_passes(source: Model | str, passes: Sequence[Pass], folder: Path) -> Model:
    """For another tool's engine: takes a model or a checkpoint through passes that need no data, into `folder`."""
    steps = [Step(type(each).__name__, type(each).__name__, each) for each in passes]
    model = open_checkpoint(source) if isinstance(source, str) else source
    *_, last = Chain(Cache(), {}, None).run(model, steps)
    copy = last.model.copy_to(folder)
    copy.save_manifest()
    return copy


def _checked_settings(model: Model) -> object:
    try:
        return model.family.settings.model_validate(model.manifest.settings)
    except ValidationError as error:
        raise WorkError(f"its result does not fit its family, {first_problem(error, 'settings')}.") from None


def _checked_difference(before: Model, after: Model, context: PassContext) -> float | None:
    difference = context.difference(before, after)
    allowed = after.tolerance
    if difference and difference > allowed:
        raise WorkError(f"its logits differ from its input's by {difference:.2%}, where {allowed:.1%} is allowed")
    return difference
