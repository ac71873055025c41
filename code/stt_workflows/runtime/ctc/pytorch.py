"""The input model, through transformers and without any padding."""

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

from stt_workflows.data.audio import Samples
from stt_workflows.model.folder import Model
from stt_workflows.runtime.ctc.acoustic import DYNAMIC_WINDOW, normalised
from stt_workflows.runtime.ctc.settings import CtcSettings


class PyTorchAcoustic:
    window = DYNAMIC_WINDOW

    def __init__(self, model: Model, settings: CtcSettings) -> None:
        transformers.logging.set_verbosity_error()  # it warns of a weight that only training uses
        self._model = transformers.AutoModelForCTC.from_pretrained(model.folder, dtype=torch.float32)
        self._settings = settings

    @torch.inference_mode()
    def logits(self, samples: Samples) -> NDArray[np.float32]:
        return np.asarray(self._model(torch.from_numpy(normalised(samples, self._settings))[None]).logits[0])
