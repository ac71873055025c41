"""Describes the workflow's input as a model like any other, without copying it."""

from pathlib import Path

from pydantic import ValidationError

from stt_workflows.building.model_files.checkpoint import ADAPTER_CONFIG, Checkpoint, family_of_checkpoint
from stt_workflows.building.model_files.graph_file import describe_graph_file, family_of_graph_file, find_graph_file
from stt_workflows.building.runs.chain.adapters import adapted, base_of
from stt_workflows.building.runs.chain.cache import Cache
from stt_workflows.building.workflow.spec import INPUT_FORMATS, InputModel
from stt_workflows.errors import InputError
from stt_workflows.files import hash_files, hash_json
from stt_workflows.loading.installed import find_family
from stt_workflows.model.folder import Model
from stt_workflows.model.manifest import Manifest, Source
from stt_workflows.records import Record, first_problem


def open_input_model(spec: InputModel, cache: Cache | None = None) -> Model:
    if spec.type == "HfModel":
        return _open_checkpoint(spec, cache or Cache())
    key = next((key for key in ("subfolder", "adapter_path", "target_lang") if getattr(spec, key)), None)
    if key:
        raise InputError(f"$.input_model.{key}: only a checkpoint can have this, and the model is a graph. Remove it.")
    family, file, vocabulary = _family_of_graph_file(spec)
    graph, weights = describe_graph_file(file)
    graph, settings = find_family(family).read_graph_file(file, graph, vocabulary)
    source = Source(name=file.name, sha256=hash_json(hash_files(file.parent, [file, *weights])))
    manifest = Manifest(family=family, format=INPUT_FORMATS[spec.type], graphs=(graph,), source=source)
    return Model(file.parent, manifest).changed(settings=settings)


def takes_audio(spec: InputModel) -> bool:
    """Known without a download, since every checkpoint is a recogniser's."""
    return spec.type == "HfModel" or find_family(_family_of_graph_file(spec)[0]).audio_role is not None


def open_checkpoint(name: str, revision: str | None = None) -> Model:
    return open_input_model(InputModel(model_path=name, revision=revision))


def _open_checkpoint(spec: InputModel, cache: Cache) -> Model:
    named = Checkpoint.find(spec.model_path, spec.revision, spec.subfolder or "")
    checkpoint = named
    lora = Checkpoint.find(spec.adapter_path) if spec.adapter_path else None
    if lora and (named.is_adapter or not lora.is_adapter):
        raise InputError(f"{lora.name}: adapter_path should hold an {ADAPTER_CONFIG}, and model_path its base model.")
    if named.is_adapter:
        lora = named
        checkpoint = base_of(named)
    family = family_of_checkpoint(checkpoint.folder, spec.model_path)
    licence = (lora and lora.licence()) or checkpoint.licence()
    if lora or spec.target_lang:
        checkpoint = adapted(checkpoint, lora, spec.target_lang, cache.adapted_checkpoints)
    settings = read_settings(checkpoint, family)
    sha256 = hash_json(checkpoint.hashes())
    source = Source(name=checkpoint.name, revision=(lora or named).revision, licence=licence, sha256=sha256)
    manifest = Manifest(family=family, format="pytorch", source=source, files=checkpoint.weight_sizes())
    return Model(checkpoint.folder, manifest).changed(settings=settings)


def read_settings(checkpoint: Checkpoint, family: str) -> Record:
    try:
        settings: Record = find_family(family).read_checkpoint(checkpoint.folder)
    except KeyError as error:
        config_file = checkpoint.folder / "config.json"
        raise InputError(f"{config_file}: it has no {error}. Save the model again with `save_pretrained`.") from None
    except ValidationError as error:
        raise InputError(f"{checkpoint.name}: its configuration cannot work, {first_problem(error)}.") from None
    return settings


def _family_of_graph_file(spec: InputModel) -> tuple[str, Path, Path | None]:
    """With the file and its vocabulary."""
    file = find_graph_file(Path(spec.model_path), INPUT_FORMATS[spec.type])
    vocabulary = Path(spec.vocabulary) if spec.vocabulary else None
    return family_of_graph_file(file, vocabulary), file, vocabulary
