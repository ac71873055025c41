"""The checkpoint in our runtime, with PyTorch's forward pass on each chunk and no padding."""

import numpy as np
import torch

from stt_families.building.checkpoints import run_on_cpu
from stt_families.parakeet.building.reference import Reference
from stt_families.parakeet.recogniser import ParakeetRecogniser, long_enough
from stt_families.parakeet.settings import ParakeetSettings
from stt_families.parakeet.tdt import Floats, Tokens
from stt_workflows.plugin import Model, Placement, Samples


class TorchParakeet(ParakeetRecogniser):
    def __init__(self, model: Model[ParakeetSettings], placement: Placement) -> None:
        run_on_cpu(placement)
        super().__init__(model, placement)
        self._reference = Reference(model)
        self._width = self.encode(np.zeros(0, np.float32)).shape[1]

    def encode(self, samples: Samples) -> Floats:
        return self._reference.encode(long_enough(samples)).numpy()

    def predict(self, tokens: Tokens, state: Floats) -> tuple[Floats, Floats]:
        hidden_and_cell = torch.tensor(state).reshape(len(state), -1, 2, self._width).permute(2, 1, 0, 3).contiguous()
        predicted, new = self._reference.predict(torch.tensor(tokens), tuple(hidden_and_cell))
        return predicted.numpy(), torch.stack(new).permute(2, 1, 0, 3).reshape(state.shape).numpy()

    def join(self, encoded: Floats, predicted: Floats) -> Floats:
        return self._reference.join(torch.tensor(encoded), torch.tensor(predicted)).numpy()
