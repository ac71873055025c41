"""Checkpoints in transformers."""

from pathlib import Path
from typing import Any

import torch
import transformers

from stt_workflows.plugin import InputError, Placement, one_line


def run_on_cpu(placement: Placement) -> None:
    placement.choose("PyTorch", lambda device: None if device == "cpu" else "A PyTorch model is run on the CPU only.")
    if placement.threads:
        torch.set_num_threads(placement.threads)


def load_checkpoint(model_class: Any, folder: Path) -> Any:
    """Through transformers, which knows shards, half precision and older key names."""
    transformers.logging.set_verbosity_error()  # it warns of weights that only training uses
    transformers.logging.set_tqdm_hook(_without_a_bar)
    try:
        model, info = model_class.from_pretrained(folder, dtype=torch.float32, output_loading_info=True)
    except Exception as error:  # safetensors, pickle and transformers each raise their own
        raise InputError(
            f"{folder}: the weights cannot be loaded ({one_line(error)}). Copy or download them again."
        ) from None
    # transformers would fill these in at random. The mask embedding is used only in training.
    missing = [key for key in info["missing_keys"] if "masked_spec_embed" not in key]
    if missing:
        raise InputError(f"{folder}: the checkpoint has no {missing[0]}. Give a model that was trained to transcribe.")
    return model


def weights_of(model: Any) -> dict[str, Any]:
    return {name: tensor.numpy() for name, tensor in model.state_dict().items()}


def _without_a_bar(make_bar: Any, arguments: Any, options: Any) -> Any:
    """Loading takes a moment. `disable_progress_bar` would also take away the bars of the Hub's downloads."""
    return make_bar(*arguments, **options | {"disable": True})
