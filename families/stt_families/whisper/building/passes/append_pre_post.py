import importlib.util
import sys
from typing import Literal

from stt_families.whisper.settings import MEL_FILTERS_FILE, TOKENIZER_FILE, WhisperSettings
from stt_workflows.plugin import InputError, Model, Pass, PassContext, Record, require_extra


class WhisperCommand(Record):
    use_audio_decoder: bool = True
    """Take the bytes of a WAV, FLAC or MP3 file as `audio_stream`. If false, take 16 kHz samples as `audio_pcm`."""
    model_name: str | None = None
    """Olive's option. The tokenizer and the features are always the input model's."""


class AppendPrePostProcessingOps(Pass):
    """Puts audio decoding, log-mel and detokenising in the graph: one file from audio to text.

    Used on its own, the file takes up to 30 seconds, and says so when it is given more.
    """

    takes = ("onnx",)
    families = ("whisper",)
    needs = ("beam_search",)
    refuses = ("end_to_end",)
    adds = ("end_to_end",)
    libraries = ("onnx-ir", "onnxruntime-extensions")

    tool_command: Literal["whisper"] = "whisper"
    """Olive's option; this is the only kind."""
    tool_command_args: WhisperCommand = WhisperCommand()
    """`use_audio_decoder`: take a file's bytes (`audio_stream`), or 16 kHz samples (`audio_pcm`) if false."""
    target_opset: int | None = None
    """Olive's option. The opset is that of the graph that comes in."""

    def ignored_options(self) -> dict[str, str]:
        return {"target_opset": "set it in OnnxConversion."} if self.target_opset not in (None, 17) else {}

    def check_installed(self) -> None:
        if sys.version_info >= (3, 14) and importlib.util.find_spec("onnxruntime_extensions") is None:
            raise InputError(
                "The one-file ONNX package needs onnxruntime-extensions, which has no wheel for this Python. "
                'Build it with Python 3.13 or earlier, and the extra "onnx".'
            )
        require_extra("onnx", "onnxruntime_extensions", "The one-file ONNX package")

    def run(self, model: Model[WhisperSettings], context: PassContext) -> Model:
        import numpy as np
        import onnx_ir as ir

        from stt_families.building.onnx_builder import FLOAT, GraphBuilder
        from stt_families.whisper.building.passes import audio_graph
        from stt_workflows.plugin import read_onnx, save_onnx

        settings = model.settings
        named = self.tool_command_args.model_name
        if named and named.rstrip("/").split("/")[-1] != model.manifest.source.name.split("/")[-1]:
            context.warnings.append(f"model_name is {named}, but the tokenizer and features are the input model's own.")
        whole = read_onnx(model, model.manifest.graphs[0])
        g = GraphBuilder("audio", whole.opset_imports[""], graph=whole.graph)
        features, *options = list(g.graph.inputs)
        (sequences,) = g.graph.outputs
        g.graph.inputs.clear()
        if self.tool_command_args.use_audio_decoder:
            samples, length = audio_graph.decoded_audio(g)
        else:
            samples = g.input("audio_pcm", FLOAT, 1, "samples")
            length = g.op("Shape", samples, start=1)
        g.graph.inputs.extend(options)
        features.replace_all_uses_with(
            audio_graph.log_mel(g, samples, length, settings, np.load(model.asset(MEL_FILTERS_FILE)))
        )
        g.graph.outputs.clear()
        text = audio_graph.detokenised(g, sequences, settings, model.asset(TOKENIZER_FILE))
        g.output("text", text, 1, dtype=ir.DataType.STRING)
        g.graph.outputs.append(sequences)
        g.graph.sort()
        return model.changed(
            graphs=(save_onnx(whole, context.output, "whisper", one_file=True).changed(role="search"),)
        )
