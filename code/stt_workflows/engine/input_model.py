"""Describes the workflow's input as a model like any other, without copying it."""

import importlib
from pathlib import Path

from stt_workflows.errors import InputError
from stt_workflows.files import hash_files, hash_json
from stt_workflows.model.checkpoint import Checkpoint, read_config
from stt_workflows.model.folder import Model
from stt_workflows.model.manifest import Manifest, Source
from stt_workflows.workflow.spec import INPUT_FORMATS, InputModel

_FAMILY_OF_ARCHITECTURE = {"whisper": "whisper", "wav2vec2": "ctc", "hubert": "ctc", "wavlm": "ctc"}


def open_input_model(spec: InputModel) -> Model:
    if spec.type != "HfModel":
        from stt_workflows.engine.foreign_model import open_foreign_model

        vocabulary = Path(spec.vocabulary) if spec.vocabulary else None
        return open_foreign_model(Path(spec.model_path), INPUT_FORMATS[spec.type], vocabulary)
    checkpoint = Checkpoint.find(spec.model_path, spec.revision)
    config_file = checkpoint.folder / "config.json"
    architecture = read_config(config_file).get("model_type")
    if (family := _FAMILY_OF_ARCHITECTURE.get(str(architecture))) is None:
        raise InputError(
            f'{spec.model_path}: its config.json has the model_type "{architecture}", which is not supported. '
            f"Give a model of one of these types: {', '.join(_FAMILY_OF_ARCHITECTURE)}."
        )
    reader = importlib.import_module(f"stt_workflows.runtime.{family}.checkpoint")
    try:
        settings = reader.read_settings(checkpoint.folder)
    except KeyError as error:
        raise InputError(f"{config_file}: it has no {error}. Save the model again with `save_pretrained`.") from None
    weights = checkpoint.weight_files()
    hashes = hash_files(checkpoint.folder, [*checkpoint.description_files(), *weights])
    source = Source(
        name=checkpoint.name, revision=checkpoint.revision, licence=checkpoint.licence(), sha256=hash_json(hashes)
    )
    manifest = Manifest(
        family=family,
        format="pytorch",
        settings=settings.model_dump(mode="json"),
        source=source,
        files={path.name: path.stat().st_size for path in weights},
    )
    return Model(checkpoint.folder, manifest)
