"""The checkpoint in our runtime, with transformers' forward pass on each chunk and no padding."""

import numpy as np
import torch

from stt_families.building.checkpoints import run_on_cpu
from stt_families.parakeet.building.library import feature_extractor, load_model
from stt_families.parakeet.recogniser import ParakeetRecogniser, long_enough
from stt_families.parakeet.settings import ParakeetSettings
from stt_families.parakeet.tdt import Floats, Tokens
from stt_workflows.plugin import RATE, Model, Placement, Samples


class TorchParakeet(ParakeetRecogniser):
    def __init__(self, model: Model[ParakeetSettings], placement: Placement) -> None:
        run_on_cpu(placement)
        super().__init__(model, placement)
        self._model = load_model(model)
        self._extractor = feature_extractor(model)

    @torch.inference_mode()
    def encode(self, samples: Samples) -> Floats:
        inputs = self._extractor(long_enough(samples), sampling_rate=RATE, return_tensors="pt")
        real_frames = int(inputs.attention_mask.sum())
        features = inputs.input_features[:, :real_frames]
        if self.settings.transducer:
            return np.asarray(self._model.get_audio_features(features).pooler_output[0])
        return np.asarray(self._model(features).logits[0])

    @torch.inference_mode()
    def predict(self, tokens: Tokens, state: Floats) -> tuple[Floats, Floats]:
        decoder = self._model.decoder
        # Ours is [rows, layers, hidden and cell, width], and PyTorch's [hidden and cell, layers, rows, width].
        ours = torch.tensor(state).reshape(len(state), -1, 2, decoder.lstm.hidden_size)
        hidden, cell = ours.permute(2, 1, 0, 3).contiguous()
        output, new_state = decoder.lstm(decoder.embedding(torch.tensor(tokens)[:, None]), (hidden, cell))
        predicted = decoder.decoder_projector(output[:, 0])
        return predicted.numpy(), torch.stack(new_state).permute(2, 1, 0, 3).reshape(state.shape).numpy()

    @torch.inference_mode()
    def join(self, encoded: Floats, predicted: Floats) -> Floats:
        return np.asarray(self._model.joint(torch.tensor(predicted), torch.tensor(encoded)))
