from pydantic import Field

from stt_families.whisper.settings import Folding, WhisperSettings
from stt_workflows.plugin import Model, Pass, PassContext

_WIDEST_SMALL_MODEL = 768


class FoldPadding(Pass):
    """Lets a few positions stand in for the padding that fills Whisper's 30 s window.

    A short clip then costs the encoder, and the decoder's cross-attention, only its own length. It needs
    no training. Put it before quantisation, so that calibration sees the folded inputs.
    """

    takes = ("onnx", "openvino")
    families = ("whisper",)
    refuses = ("static", "beam_search", "folded")
    adds = ("folded",)

    margin: int = Field(50, ge=4, le=500)
    """Positions of padding, 20 ms each, that are kept after the audio. Fewer than 50 cost accuracy."""
    stand_ins: int | None = Field(None, ge=2, le=256)
    """How many positions stand in for the rest of the padding. Default: 32 up to whisper-small, and 128 above it."""

    def run(self, model: Model[WhisperSettings], context: PassContext) -> Model:
        model.copy_graphs(context.output)
        usual = 32 if model.settings.width <= _WIDEST_SMALL_MODEL else 128  # with 32, large-v3-turbo only loops
        folding = Folding(margin=self.margin, stand_ins=self.stand_ins or usual)
        return model.changed(settings=model.settings.changed(folding=folding))
