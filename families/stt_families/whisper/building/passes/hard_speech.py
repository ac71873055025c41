from pydantic import Field

from stt_families.whisper.settings import HardSpeech, WhisperSettings
from stt_workflows.plugin import Model, Pass, PassContext


class HardSpeechDecoding(Pass):
    """Spends more work where Whisper is unsure, as on calls, meetings and accents, and none on clear speech.

    There, segments are joined without their long pauses, which gives the model more context, and the search follows
    several readings while the model is torn between them. The graphs do not change.
    """

    takes = ("onnx", "openvino")
    families = ("whisper",)
    refuses = ("beam_search",)

    segment_confidence: float = Field(0.6, ge=0, le=1)
    """A segment is decoded again if the geometric mean of its tokens' probabilities is below this."""
    recording_confidence: float = Field(0.75, ge=0, le=1)
    """A recording is hard while that mean over its last 300 tokens is below this."""
    conversation_confidence: float = Field(0.87, ge=0, le=1)
    """Takes the place of both where speech fills less than 70% of 20 s or more, as when people take turns."""
    beams: int = Field(4, ge=1, le=16)
    """The most readings to follow. A caller's own `beams` takes its place."""
    max_segment_s: float | None = Field(None, ge=1)
    """The longest that joined segments may be. Default: the model's window."""

    def run(self, model: Model[WhisperSettings], context: PassContext) -> Model:
        model.copy_graphs(context.output)
        hard_speech = HardSpeech(**self.model_dump(include=set(HardSpeech.model_fields)))
        return model.changed(settings=model.settings.changed(hard_speech=hard_speech))
