"""A Parakeet checkpoint's parts as transformers has them: the model and its feature extractor."""

from typing import Any

import torch
import transformers

from stt_families.building.checkpoints import load_checkpoint
from stt_families.building.feature_config import feature_config
from stt_families.parakeet.building.weights import Weights
from stt_families.parakeet.settings import ParakeetSettings
from stt_workflows.plugin import Model


def feature_extractor(model: Model[ParakeetSettings]) -> Any:
    without_a_file = {"feature_size": model.settings.features.mel_bins}
    return transformers.ParakeetFeatureExtractor.from_dict(without_a_file | feature_config(model.folder))


def checked_weights(model: Model[ParakeetSettings]) -> Weights:
    """Raises InputError unless they are the very tensors that config.json calls for. None is read yet."""
    model_class = _model_class(model)
    with torch.device("meta"):
        empty = model_class(model_class.config_class.from_pretrained(model.folder))
    tensors = empty.state_dict()
    weights = Weights(model)
    # The one tensor of whole numbers is a count of batches, which only training uses.
    weights.require({name: tensor.shape for name, tensor in tensors.items() if tensor.is_floating_point()})
    return weights


def load_model(model: Model[ParakeetSettings]) -> Any:
    checked_weights(model)
    return load_checkpoint(_model_class(model), model.folder)


def _model_class(model: Model[ParakeetSettings]) -> Any:
    return transformers.ParakeetForTDT if model.settings.transducer else transformers.ParakeetForCTC
