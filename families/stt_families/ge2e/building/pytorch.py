"""The checkpoint in PyTorch's own LSTM. The export is checked against it, and the evaluator compares with it."""

from collections.abc import Sequence

import torch

from stt_families.ge2e.building.checkpoint import mel_filters, weights_of
from stt_families.ge2e.encoder import THRESHOLDS
from stt_families.ge2e.features import mel_power
from stt_families.ge2e.settings import Ge2eSettings
from stt_workflows.plugin import Embeddings, Model, Placement, Samples, SpeakerEncoder


class TorchGe2e(SpeakerEncoder):
    thresholds = THRESHOLDS

    def __init__(self, model: Model[Ge2eSettings], placement: Placement) -> None:
        super().__init__(model, placement)
        placement.choose("PyTorch", lambda device: None if device == "cpu" else "It runs only on the CPU.")
        weights = weights_of(model)
        width = model.settings.width
        bins = weights["lstm.weight_ih_l0"].shape[1]
        self._mel_filters = mel_filters(bins)
        self._lstm = torch.nn.LSTM(bins, width, model.settings.layers)
        self._linear = torch.nn.Linear(width, len(weights["linear.bias"]))
        layers = torch.nn.ModuleDict({"lstm": self._lstm, "linear": self._linear})
        layers.load_state_dict({name: torch.from_numpy(each) for name, each in weights.items()})

    def embed(self, clips: Sequence[Samples]) -> Embeddings:
        features = [torch.from_numpy(mel_power(clip, self._mel_filters)) for clip in clips]
        with torch.inference_mode():
            _, (hidden, _) = self._lstm(torch.nn.utils.rnn.pack_sequence(features, enforce_sorted=False))
            return torch.relu(self._linear(hidden[-1])).numpy()
