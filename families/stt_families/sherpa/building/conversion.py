from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol, cast

from stt_families.sherpa.files import DETECTOR_FILE, FORMAT, TOKENS_FILE
from stt_workflows.plugin import InputError, Model, Pass, PassContext, require_extra


@dataclass(frozen=True)
class SherpaLayout:
    graphs: Mapping[str, Any]
    """The ONNX models, by sherpa-onnx's name for each."""
    tokens: Mapping[int, str]
    """The spelling of each token in tokens.txt, by its id."""


class FamilyWithLayout(Protocol):
    def sherpa_layout(self, model: Model) -> SherpaLayout:
        """Raises InputError for a model that the layout cannot express."""


class SherpaOnnxConversion(Pass):
    """Writes the files that sherpa-onnx loads, for apps without Python. It needs the extra `sherpa`.

    What earlier passes did, such as folding, fusing and quantising, stays inside the graphs. From here on, sherpa-onnx
    runs the model, also when it is measured.
    """

    takes = ("onnx",)
    gives = FORMAT
    families = ("whisper", "parakeet")
    refuses = ("static", "beam_search")
    libraries = ("onnx-ir", "onnxscript")

    def check_installed(self) -> None:
        require_extra("sherpa", "sherpa_onnx", "A package for sherpa-onnx")

    def run(self, model: Model, context: PassContext) -> Model:
        from onnx_ir.passes.common import DeduplicateHashedInitializersPass, RemoveUnusedNodesPass

        from stt_families.sherpa.building.detector_graph import detector_graph
        from stt_workflows.plugin import save_onnx

        layout = cast(FamilyWithLayout, model.family).sherpa_layout(model)
        graphs = []
        for role, onnx_model in layout.graphs.items():
            RemoveUnusedNodesPass()(onnx_model)
            DeduplicateHashedInitializersPass()(onnx_model)  # Whisper's embedding is its output projection too
            graph = save_onnx(onnx_model, context.output, role, one_file=True)
            if graph.weights:  # on phones, sherpa-onnx loads a graph from memory
                raise InputError(f"the {role} is too large for one file. Put OnnxInt8Quantization before this pass.")
            graphs.append(graph)
        lines = [f"{spelling} {token}\n" for token, spelling in layout.tokens.items()]
        (context.output / TOKENS_FILE).write_bytes("".join(lines).encode())
        save_onnx(detector_graph(), context.output, DETECTOR_FILE.removesuffix(".onnx"), one_file=True)
        return model.changed(graphs=tuple(graphs), companions=(TOKENS_FILE, DETECTOR_FILE))
