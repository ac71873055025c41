"""Parakeet in sherpa-onnx, which gives each token with its time and probability."""

from stt_families.parakeet.recogniser import accepted, long_enough
from stt_families.parakeet.settings import ParakeetSettings
from stt_families.sherpa.recogniser import SherpaRecogniser
from stt_families.timed_tokens import TimedToken, segment_of
from stt_workflows.plugin import RATE, Chunk, Model, Placement, Request, Segment


class SherpaParakeet(SherpaRecogniser):
    def __init__(self, model: Model[ParakeetSettings], placement: Placement) -> None:
        settings = model.settings
        super().__init__(model, placement, settings.most_positions * settings.stride)
        self._settings = settings
        self._ids = {label: token for token, label in enumerate(settings.labels)}

    def accept(self, request: Request) -> Request:
        return accepted(request, self._settings)

    def segment_of(self, chunk: Chunk, request: Request) -> Segment | None:
        recogniser = self.library_recogniser("from_transducer", model_type="nemo_transducer")
        stream = recogniser.create_stream()
        stream.accept_waveform(RATE, long_enough(chunk.samples))
        recogniser.decode_stream(stream)

        result = stream.result
        tokens = []
        for label, start_s, duration_s, logprob in zip(
            result.tokens, result.timestamps, result.durations, result.ys_log_probs, strict=True
        ):
            start = chunk.start + round(start_s * RATE)
            end = start + max(self._settings.stride, round(duration_s * RATE))
            tokens.append(TimedToken(label, start, end, logprob, self._ids[label]))
        return segment_of(tokens)
