from stt_workflows.plugin import InputError, Model, Pass, PassContext


class OpenVINOAllowBf16(Pass):
    """Lets a CPU that has bf16 use it for what the encoder, or a CTC model, computes in floating point.

    AMD's have it from Zen 4 on, and so do recent Xeons. The graphs do not change, so other devices run as before.
    Put it last, so that the other passes check their work in 32 bits.
    """

    takes = ("openvino",)
    refuses = ("bf16",)
    adds = ("bf16",)

    def run(self, model: Model, context: PassContext) -> Model:
        if model.family.audio_role is None:
            raise InputError("this model takes no audio, so it has no encoder to run in bf16. Remove this pass.")
        model.copy_graphs(context.output)
        return model
