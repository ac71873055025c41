"""The checkpoint in PyTorch: transformers' own encoder, and around it what release 4 lacks or needs librosa for."""

import contextlib
import io
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from transformers.audio_utils import mel_filter_bank

from stt_families.parakeet.building.checkpoint import encoder_config
from stt_families.parakeet.building.weights import Weights
from stt_families.parakeet.features import POWER_GUARD, SPREAD_GUARD
from stt_families.parakeet.settings import FeatureSettings, ParakeetSettings
from stt_workflows.plugin import RATE, Model, Samples, read_config

with contextlib.redirect_stdout(io.StringIO()):  # release 4 prints complaints about its own docstrings
    from transformers import ParakeetEncoder, ParakeetEncoderConfig


def mel_filters(settings: FeatureSettings) -> NDArray[np.float32]:
    """[FFT bins, mel bins]."""
    bins = settings.fft_size // 2 + 1
    return np.asarray(mel_filter_bank(bins, settings.mel_bins, 0, RATE / 2, RATE, "slaney", "slaney"), np.float32)


def checked_modules(model: Model[ParakeetSettings], weights: Weights) -> dict[str, Any]:
    """What the config describes, by the prefix of its weights, and as yet without them. The checkpoint must fit it."""
    config = ParakeetEncoderConfig(**encoder_config(model.folder) | {"attn_implementation": "sdpa"})
    with torch.device("meta"):
        encoder = ParakeetEncoder(config)
        modules = {"encoder": encoder, **_heads(model, config.hidden_size)}
    encoder.encode_positions = type(encoder.encode_positions)(config)
    if not getattr(config, "convolution_bias", True):
        for convolution in filter(lambda each: isinstance(each, torch.nn.Conv1d), encoder.modules()):
            convolution.bias = None
    weights.require(
        {f"{prefix}.{name}": each.shape for prefix in modules for name, each in _tensors(modules[prefix]).items()}
    )
    return modules


def _heads(model: Model[ParakeetSettings], encoder_width: int) -> dict[str, Any]:
    labels = len(model.settings.labels)
    transducer = model.settings.transducer
    if not transducer:
        return {"ctc_head": torch.nn.Conv1d(encoder_width, labels, 1)}
    width = read_config(model.folder / "config.json")["decoder_hidden_size"]
    return {
        "encoder_projector": torch.nn.Linear(encoder_width, width),
        "decoder.embedding": torch.nn.Embedding(labels, width),
        "decoder.lstm": torch.nn.LSTM(width, width, transducer.state_size // (2 * width)),
        "decoder.decoder_projector": torch.nn.Linear(width, width),
        "joint.head": torch.nn.Linear(width, labels + len(transducer.durations)),
    }


def _tensors(module: Any) -> dict[str, torch.Tensor]:
    """Without the count of batches, which only training uses."""
    return {name: each for name, each in module.state_dict().items() if each.is_floating_point()}


class Reference:
    def __init__(self, model: Model[ParakeetSettings]) -> None:
        self._features = model.settings.features
        weights = Weights(model)
        self._modules = checked_modules(model, weights)
        self._mel_filters = torch.from_numpy(mel_filters(self._features))
        for prefix, module in self._modules.items():
            tensors = {name: torch.from_numpy(weights[f"{prefix}.{name}"]) for name in _tensors(module)}
            module.eval().load_state_dict(tensors, strict=False, assign=True)

    @torch.inference_mode()
    def encode(self, samples: Samples) -> torch.Tensor:
        """[positions, width]; with a CTC head, those are its logits."""
        hidden = self._modules["encoder"](self._log_mel(torch.tensor(samples))[None]).last_hidden_state[0]
        head = self._modules.get("ctc_head") or self._modules["encoder_projector"]
        return torch.nn.functional.linear(hidden, head.weight.flatten(1), head.bias)

    @torch.inference_mode()
    def predict(self, tokens: torch.Tensor, state: Any) -> tuple[torch.Tensor, Any]:
        """[rows, width] after one token for each row. `state` is the LSTM's, or None at the start."""
        output, state = self._modules["decoder.lstm"](self._modules["decoder.embedding"](tokens)[None], state)
        return self._modules["decoder.decoder_projector"](output[0]), state

    @torch.inference_mode()
    def join(self, encoded: torch.Tensor, predicted: torch.Tensor) -> torch.Tensor:
        return torch.as_tensor(self._modules["joint.head"](torch.relu(encoded + predicted)))

    def _log_mel(self, x: torch.Tensor) -> torch.Tensor:
        each = self._features
        x = torch.cat([x[:1], x[1:] - each.preemphasis * x[:-1]])
        window = torch.hann_window(each.window_size, periodic=False)
        spectra = torch.stft(x, each.fft_size, each.hop, len(window), window, pad_mode="constant", return_complex=True)
        logs = torch.log(spectra.abs().square().T[: len(x) // each.hop] @ self._mel_filters + POWER_GUARD)
        return (logs - logs.mean(dim=0)) / (logs.std(dim=0) + SPREAD_GUARD)
