"""Finds what a workflow names as its speaker model, and describes it as a model like any other."""

import time
from pathlib import Path
from typing import Any

from stt_workflows.building.model_files.checkpoint import LICENCE_FILES, Checkpoint
from stt_workflows.building.model_files.graph_file import describe_graph_file
from stt_workflows.building.model_files.hub import download_matching
from stt_workflows.building.runs.chain.cache import Cache, PassRecord
from stt_workflows.building.workflow.spec import SpeakerModel
from stt_workflows.errors import InputError, WorkError, suggest
from stt_workflows.files import hash_files, hash_json
from stt_workflows.loading.family import Family
from stt_workflows.loading.installed import families
from stt_workflows.model.folder import Model
from stt_workflows.model.manifest import Manifest, Source


class NotDownloadedError(WorkError):
    """Of a model that a family offers by name."""


def open_speaker_source(spec: SpeakerModel, cache: Cache) -> Model:
    offered = {name: family for family in families().values() for name in family.speaker_models}
    name = spec.model_path
    is_local = Path(name).is_absolute()
    if not is_local and "/" not in name:
        if name.lower() not in offered:
            raise InputError(f'$.speaker_model.model_path: no speaker model is "{name}". {suggest(name, offered)}')
        _refuse_unused(spec, "revision", "file")
        return _downloaded(name.lower(), offered[name.lower()], cache)
    if is_local:
        _refuse_unused(spec, "revision")
        file = _onnx_file(Path(name), spec)
        return _described(file, file.name)
    patterns = [spec.file or "*.onnx", f"{spec.file or '*.onnx'}?data", "README.md", *LICENCE_FILES]
    folder = download_matching(name, spec.revision, patterns, "")
    return _described(_onnx_file(folder, spec), name, folder.name, Checkpoint(name, folder).licence())


def _refuse_unused(spec: SpeakerModel, *keys: str) -> None:
    for key in keys:
        if getattr(spec, key):
            raise InputError(f"$.speaker_model.{key}: {spec.model_path} is not on the Hub. Remove this key.")


def _downloaded(name: str, family: Family[Any], cache: Cache) -> Model:
    def download(folder: Path) -> PassRecord:
        from huggingface_hub import is_offline_mode

        if is_offline_mode():
            raise NotDownloadedError(f'The speaker model "{name}" is not in the cache, and HF_HUB_OFFLINE is set.')
        started = time.perf_counter()
        try:
            family.download_speaker_model(name, folder).save_manifest()
        except WorkError as error:
            raise NotDownloadedError(f'The speaker model "{name}" could not be downloaded: {error}') from None
        seconds = round(time.perf_counter() - started, 2)
        return PassRecord(type="Download", source=name, seconds=seconds, notes={}, warnings=[])

    entry, _ = cache.obtain(hash_json(["speaker model", name]), download)
    return entry.model


def _onnx_file(path: Path, spec: SpeakerModel) -> Path:
    if path.is_file():
        _refuse_unused(spec, "file")
        return path
    found = {each.name: each for each in sorted(path.iterdir()) if each.suffix.lower() == ".onnx"}
    if spec.file in found:
        return found[spec.file]
    if len(found) == 1 and not spec.file:
        return next(iter(found.values()))
    if not found:
        raise InputError(
            f"$.speaker_model: {spec.model_path} holds no {spec.file or '.onnx file'}. Give a speaker encoder that has "
            "been exported to ONNX, in WeSpeaker's layout."
        )
    raise InputError(f"$.speaker_model.file: name one of the files of {spec.model_path}: {', '.join(found)}.")


def _described(file: Path, name: str, revision: str | None = None, licence: str | None = None) -> Model:
    graph, weights = describe_graph_file(file)
    for family_name, family in families().items():
        found = family.read_speaker_graph(file, graph)
        if found:
            sha256 = hash_json(hash_files(file.parent, [file, *weights]))
            source = Source(name=name, revision=revision, licence=licence, sha256=sha256)
            manifest = Manifest(family=family_name, format="onnx", graphs=(found[0],), source=source)
            return Model(file.parent, manifest).changed(settings=found[1])
    inputs = ", ".join(f"{name} {list(port.shape)}" for name, port in graph.inputs.items())
    raise InputError(
        f"{file}: this is no speaker encoder in WeSpeaker's layout, whose one input is [batch, frames, 80] filter "
        f"banks. It takes {inputs}."
    )
