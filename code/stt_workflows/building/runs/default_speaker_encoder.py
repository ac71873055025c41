"""Builds the default speaker encoder into the cache, for a package that carries none."""

import logging
import time
from pathlib import Path

from stt_workflows.building.runs.chain.cache import Cache, PassRecord
from stt_workflows.files import hash_json
from stt_workflows.model.folder import Model
from stt_workflows.version import __version__

_WORKFLOW_OF_THE_DEFAULT = "whisper_cpu.json"

log = logging.getLogger(__name__)


def default_speaker_encoder(cache: Cache) -> Model:
    entry, _ = cache.obtain(hash_json(["speaker encoder", __version__]), lambda folder: _build(folder, cache))
    return entry.model


def _build(folder: Path, cache: Cache) -> PassRecord:
    # These take a second to import, which an encoder that is there already should not wait for.
    from stt_workflows.building.runs.chain.running import Chain
    from stt_workflows.building.runs.package.speaker_encoder import SpeakerEncoderPlan
    from stt_workflows.building.workflow.loading import load_workflow
    from stt_workflows.resources import resource_folder

    log.info("This package has no speaker encoder, so the default is built into the cache. It may download 15 MB.")
    started = time.perf_counter()
    workflow = load_workflow(resource_folder("workflows") / _WORKFLOW_OF_THE_DEFAULT)
    chain = Chain(cache, {}, None)
    built = SpeakerEncoderPlan.of(workflow, chain).build(chain)
    written = built.write(folder, threads=None)
    seconds = round(time.perf_counter() - started, 2)
    return PassRecord(type="Package", source=written.manifest.source.name, seconds=seconds, notes={}, warnings=[])
