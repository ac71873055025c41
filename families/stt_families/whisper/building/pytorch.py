"""The checkpoint in our runtime, with transformers' features, forward pass and search on each chunk."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

from stt_families.building.checkpoints import load_checkpoint, run_on_cpu
from stt_families.whisper.building.checkpoint import load_tokenizer
from stt_families.whisper.recogniser import WhisperRecogniser
from stt_families.whisper.search.hypothesis import DecodingOptions, Hypothesis
from stt_families.whisper.search.logit_filter import MAX_FIRST_TIMESTAMP
from stt_families.whisper.settings import WhisperSettings
from stt_families.whisper.vocabulary import Vocabulary
from stt_workflows.plugin import RATE, Chunk, Model, Placement


def feature_extractor(settings: WhisperSettings) -> Any:
    return transformers.WhisperFeatureExtractor(
        feature_size=settings.mel_bins, hop_length=settings.hop, n_fft=settings.fft_size
    )


class TransformersWhisper(WhisperRecogniser):
    def __init__(self, model: Model[WhisperSettings], placement: Placement) -> None:
        run_on_cpu(placement)
        super().__init__(model, placement, Vocabulary(load_tokenizer(model.folder).to_str(), model.settings.tokens))
        self._extractor = feature_extractor(self.settings)
        self._model = load_checkpoint(transformers.WhisperForConditionalGeneration, model.folder)
        self._last_encoded: tuple[Chunk, Any] | None = None

    def generate(self, chunks: Sequence[Chunk], options: DecodingOptions) -> Iterator[Hypothesis]:
        return (self._decode_one(chunk, options) for chunk in chunks)

    @torch.inference_mode()
    def forced_logits(self, chunk: Chunk, tokens: Sequence[int]) -> NDArray[np.float32]:
        output = self._model(encoder_outputs=self._encode(chunk), decoder_input_ids=torch.tensor([tokens]))
        return np.asarray(output.logits[0])

    @torch.inference_mode()
    def _decode_one(self, chunk: Chunk, options: DecodingOptions) -> Hypothesis:
        special = self.settings.tokens
        config = transformers.GenerationConfig(
            decoder_start_token_id=options.prompt[0],
            eos_token_id=special.end,
            pad_token_id=special.end,
            suppress_tokens=list(self.settings.suppressed) or None,
            begin_suppress_tokens=list(self.settings.suppressed_at_start) or None,
            no_timestamps_token_id=special.no_timestamps,
            max_initial_timestamp_index=MAX_FIRST_TIMESTAMP,
            max_new_tokens=options.max_new_tokens,
            num_beams=options.beams,
            return_dict_in_generate=True,
            output_scores=True,
        )
        processors = transformers.LogitsProcessorList()
        if options.timestamps:
            processors.append(transformers.WhisperTimeStampLogitsProcessor(config, len(options.prompt)))
        # The generic `generate`: Whisper's own would choose the prompt and cut the audio itself.
        output = transformers.GenerationMixin.generate(
            self._model,
            encoder_outputs=self._encode(chunk),
            decoder_input_ids=torch.tensor([options.prompt]),
            attention_mask=torch.ones(1, self.settings.encoder_positions),  # unused; without it, a warning
            generation_config=config,
            logits_processor=processors,
            use_model_defaults=False,
        )
        tokens = output.sequences[0, len(options.prompt) :].tolist()
        logprobs = self._model.compute_transition_scores(
            output.sequences, output.scores, output.get("beam_indices"), normalize_logits=True
        )[0].tolist()
        ended = tokens[-1] == special.end
        return Hypothesis(tuple(tokens[:-1] if ended else tokens), tuple(logprobs), ended)

    def _encode(self, chunk: Chunk) -> Any:
        if self._last_encoded is None or self._last_encoded[0] is not chunk:
            features = self._extractor(chunk.samples, sampling_rate=RATE, max_length=self.window, return_tensors="pt")
            self._last_encoded = (chunk, self._model.model.encoder(features.input_features).last_hidden_state)
        return transformers.modeling_outputs.BaseModelOutput(self._last_encoded[1])
