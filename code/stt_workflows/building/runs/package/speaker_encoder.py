"""Takes a workflow's speaker model through its passes, and writes it as a package carries it."""

import logging
from dataclasses import dataclass
from pathlib import Path

from stt_workflows.building.report.records import PassRow
from stt_workflows.building.runs.chain.running import Chain
from stt_workflows.building.runs.chain.speaker_source import open_speaker_source
from stt_workflows.building.runs.package.hashes import record_files
from stt_workflows.building.runs.package.licences import Terms
from stt_workflows.building.workflow.loading import Step, Workflow
from stt_workflows.building.workflow.spec import SpeakerModel
from stt_workflows.errors import InputError
from stt_workflows.loading.cpu_answer import answer_on_cpu
from stt_workflows.model.folder import Model

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SpeakerEncoderPlan:
    """The speaker model, opened and checked against its passes, which have not run yet."""

    spec: SpeakerModel
    original: Model
    steps: tuple[Step, ...]

    @classmethod
    def of(cls, workflow: Workflow, chain: Chain) -> "SpeakerEncoderPlan":
        spec = workflow.spec.speaker_model
        assert spec is not None
        original = open_speaker_source(spec, chain.cache)
        form = original.manifest.format
        steps = list(workflow.speaker_steps)
        if steps and form not in steps[0].action.takes:
            if steps[0].action.gives != form:
                raise InputError(
                    f"$.speaker_model.passes.{steps[0].name}: it cannot take {spec.model_path}, whose format is "
                    f'{form}. Begin with {{"type": "OnnxConversion"}}.'
                )
            del steps[0]
        chain.check(original, steps)
        return cls(spec, original, tuple(steps))

    def build(self, chain: Chain) -> "BuiltSpeakerEncoder":
        log.info("The speaker encoder, %s:", self.original.manifest.source.name)
        stages = list(chain.run(self.original, self.steps))
        model = stages[-1].model if stages else self.original
        if not model.manifest.graphs:
            raise InputError('$.speaker_model.passes: a package needs graphs. Add {"type": "OnnxConversion"}.')
        rows = tuple(stage.row for stage in stages)
        original, model = (each.changed(separation=self.spec.separation) for each in (self.original, model))
        return BuiltSpeakerEncoder(original, model, rows, Terms.of(original, self.spec))


@dataclass(frozen=True)
class BuiltSpeakerEncoder:
    original: Model
    model: Model
    rows: tuple[PassRow, ...]
    terms: Terms

    def write(self, folder: Path, threads: int | None) -> Model:
        folder.mkdir(exist_ok=True)
        if self.model.manifest.passes:
            self.model.copy_assets(folder)  # beside a user's own file, such a folder would not be the model's
        self.model.copy_graphs(folder)
        source = self.model.manifest.source.changed(licence=self.terms.licence)
        written = Model(folder, self.model.manifest).changed(source=source, hashes={})
        known, _ = answer_on_cpu(self.model, threads)
        if known:
            known.write(written)
        return record_files(written)
