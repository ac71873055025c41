"""Describes the workflow's input as a model like any other, without copying it."""

from pathlib import Path

from stt_workflows.errors import InputError
from stt_workflows.files import hash_files, hash_json
from stt_workflows.model.checkpoint import Checkpoint, read_config
from stt_workflows.model.folder import Model
from stt_workflows.model.graph_file import describe_graph_file, find_graph_file
from stt_workflows.model.manifest import Manifest, Source
from stt_workflows.registry import families, find_family
from stt_workflows.workflow.spec import INPUT_FORMATS, InputModel


def open_input_model(spec: InputModel) -> Model:
    if spec.type == "HfModel":
        return open_checkpoint(spec.model_path, spec.revision)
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
    checkpoint = Checkpoint.find(name, revision)
    config_file = checkpoint.folder / "config.json"
    supported = {kind: name for name, each in reversed(families().items()) for kind in each.model_types}
    if (kind := str(read_config(config_file).get("model_type"))) not in supported:
        raise InputError(
            f'{name}: its config.json has the model_type "{kind}", which is not supported. '
            f"Give a model of one of these types: {', '.join(supported)}."
        )
    try:
        settings = find_family(supported[kind]).read_checkpoint(checkpoint.folder)
    except KeyError as error:
        raise InputError(f"{config_file}: it has no {error}. Save the model again with `save_pretrained`.") from None
    sha256 = hash_json(checkpoint.hashes())
    source = Source(name=checkpoint.name, revision=checkpoint.revision, licence=checkpoint.licence(), sha256=sha256)
    manifest = Manifest(family=supported[kind], format="pytorch", source=source, files=checkpoint.weight_sizes())
    return Model(checkpoint.folder, manifest).changed(settings=settings)


def _family_of_graph_file(spec: InputModel) -> tuple[str, Path, Path | None]:
    """With the file and its vocabulary."""
    file = find_graph_file(Path(spec.model_path), INPUT_FORMATS[spec.type])
    vocabulary = Path(spec.vocabulary) if spec.vocabulary else None
    return next(name for name, each in families().items() if each.takes_graph_file(file, vocabulary)), file, vocabulary
