"""The checkpoint in PyTorch: transformers' own encoder, and around it what release 4 lacks or needs librosa for."""

import contextlib
import io
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from transformers.audio_utils import mel_filter_bank

from stt_families.parakeet.checkpoint import encoder_config
from stt_families.parakeet.features import POWER_GUARD, SPREAD_GUARD
from stt_families.parakeet.settings import FeatureSettings, ParakeetSettings
from stt_families.parakeet.weights import Weights
from stt_workflows.plugin import RATE, InputError, Model, Samples

with contextlib.redirect_stdout(io.StringIO()):  # release 4 prints complaints about its own docstrings
    from transformers import ParakeetEncoder, ParakeetEncoderConfig


def mel_filters(settings: FeatureSettings) -> NDArray[np.float32]:
    """[FFT bins, mel bins]."""
    bins = settings.fft_size // 2 + 1
    return np.asarray(mel_filter_bank(bins, settings.mel_bins, 0, RATE / 2, RATE, "slaney", "slaney"), np.float32)


class Reference:
    def __init__(self, model: Model[ParakeetSettings]) -> None:
        self._features, self._model, self._weights = model.settings.features, model, Weights(model)
        self._mel_filters = torch.from_numpy(mel_filters(self._features))
        config = ParakeetEncoderConfig(**encoder_config(model.folder) | {"attn_implementation": "sdpa"})
        with torch.device("meta"):
            encoder = ParakeetEncoder(config)
        encoder.encode_positions = type(encoder.encode_positions)(config)
        if not getattr(config, "convolution_bias", True):
            for convolution in filter(lambda each: isinstance(each, torch.nn.Conv1d), encoder.modules()):
                convolution.bias = None
        self._encoder, labels = self._loaded(encoder, "encoder"), len(model.settings.labels)
        if not (transducer := model.settings.transducer):
            self._head = self._linear("ctc_head", config.hidden_size, labels)
            return
        width = len(self._weights["encoder_projector.bias"])
        self._head = self._linear("encoder_projector", config.hidden_size, width)
        self._embedding = self._loaded(torch.nn.Embedding(labels, width), "decoder.embedding")
        self._lstm = self._loaded(torch.nn.LSTM(width, width, transducer.state_size // (2 * width)), "decoder.lstm")
        self._projector = self._linear("decoder.decoder_projector", width, width)
        self._joint = self._linear("joint.head", width, labels + len(transducer.durations))

    @torch.inference_mode()
    def encode(self, samples: Samples) -> torch.Tensor:
        """[positions, width]; with a CTC head, those are its logits."""
        hidden = self._encoder(self._log_mel(torch.tensor(samples))[None]).last_hidden_state[0]
        return torch.as_tensor(self._head(hidden))

    @torch.inference_mode()
    def predict(self, tokens: torch.Tensor, state: Any) -> tuple[torch.Tensor, Any]:
        """[rows, width] after one token for each row. `state` is the LSTM's, or None at the start."""
        output, state = self._lstm(self._embedding(tokens)[None], state)
        return self._projector(output[0]), state

    @torch.inference_mode()
    def join(self, encoded: torch.Tensor, predicted: torch.Tensor) -> torch.Tensor:
        return torch.as_tensor(self._joint(torch.relu(encoded + predicted)))

    def _log_mel(self, x: torch.Tensor) -> torch.Tensor:
        each = self._features
        x = torch.cat([x[:1], x[1:] - each.preemphasis * x[:-1]])
        window = torch.hann_window(each.window_size, periodic=False)
        spectra = torch.stft(x, each.fft_size, each.hop, len(window), window, pad_mode="constant", return_complex=True)
        logs = torch.log(spectra.abs().square().T[: len(x) // each.hop] @ self._mel_filters + POWER_GUARD)
        return (logs - logs.mean(dim=0)) / (logs.std(dim=0) + SPREAD_GUARD)

    def _linear(self, name: str, inputs: int, outputs: int) -> Any:
        return self._loaded(torch.nn.Linear(inputs, outputs), name)

    def _loaded(self, module: Any, prefix: str) -> Any:
        tensors = {}
        for name, wanted in module.state_dict().items():
            found = self._weights[f"{prefix}.{name}"] if wanted.is_floating_point() else np.zeros((), np.int64)
            if found.size != wanted.numel():
                raise InputError(
                    f"{self._model.folder}: {prefix}.{name} has the shape {list(found.shape)}, and config.json calls "
                    f"for {list(wanted.shape)}. Give the config.json that was saved with these weights."
                )
            tensors[name] = torch.from_numpy(found).reshape(wanted.shape)
        module.load_state_dict(tensors, assign=True)
        return module.eval()
