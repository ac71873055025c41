from pydantic import Field

from stt_families.whisper.settings import Folding, WhisperSettings
from stt_workflows.plugin import Model, Pass, PassContext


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
    stand_ins: int = Field(32, ge=2, le=256)
    """How many positions stand in for the rest of the padding."""

    def run(self, model: Model[WhisperSettings], context: PassContext) -> Model:
        model.copy_graphs(context.output)
        folding = Folding(margin=self.margin, stand_ins=self.stand_ins)
        return model.changed(settings=model.settings.changed(folding=folding))
