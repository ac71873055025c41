"""The checkpoint in our runtime, with transformers' forward pass on each chunk and no padding."""

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

from stt_families.building.checkpoints import load_checkpoint, run_on_cpu
from stt_families.ctc.recogniser import CtcRecogniser
from stt_workflows.plugin import Chunk, Model, Placement


class TransformersCtc(CtcRecogniser):
    def __init__(self, model: Model, placement: Placement) -> None:
        run_on_cpu(placement)
        super().__init__(model, placement)
        self._model = load_checkpoint(transformers.AutoModelForCTC, model.folder)

    @torch.inference_mode()
    def logits(self, chunk: Chunk) -> NDArray[np.float32]:
        return np.asarray(self._model(torch.from_numpy(self.normalised(chunk.samples))[None]).logits[0])
