import shutil
from pathlib import Path
from typing import Literal

from pydantic import Field

from stt_workflows.plugin import Graph, InputError, Model, Pass, PassContext, track


class QnnCompile(Pass):
    """Compiles every graph for Qualcomm's NPU, and puts the contexts into the package, so that it starts at once.

    A graph that would leave any node to the CPU is refused, with that node's name. It needs the extra `qnn`.
    """

    takes = ("onnx",)
    needs = ("static",)
    libraries = ("onnxruntime", "onnxruntime-qnn")

    platforms: tuple[Literal["X Elite", "X2 Elite"], ...] = Field(("X Elite",), min_length=1)
    """The Snapdragons. Each adds a copy of the weights. Any other chip compiles the graphs whenever it loads them."""
    share_weights: bool = True
    """One binary for all graphs, with the weights once. Otherwise each has its own, which the emulator can load."""
    time_limit_s: float = Field(3600, gt=0)
    """For all the graphs of one chip."""

    def run(self, model: Model, context: PassContext) -> Model:
        from stt_backends.onnxruntime.qnn import provider
        from stt_backends.onnxruntime.qnn.building import compiler

        if not provider.version():
            raise InputError(f"Qualcomm's compiler is not installed. {provider.HOW_TO_GET}")
        model = model.changed(graphs=tuple(graph.changed(compiled={}) for graph in model.manifest.graphs))
        model.copy_graphs(context.output)
        graphs = model.manifest.graphs
        rows = []
        for chip in track(dict.fromkeys(self.platforms), "Compiling", "chip"):
            folder = context.output / "contexts" / chip.lower().replace(" ", "-")
            folder.mkdir(parents=True)
            files = [model.path(graph.file) for graph in graphs]
            refusals = compiler.compile_contexts(files, chip, folder, self.share_weights, self.time_limit_s)
            rows += [
                {"graph": graph.file, "vendor": "qualcomm", "platform": chip, "ok": not refusal, "message": refusal}
                for graph, refusal in zip(graphs, refusals, strict=True)
            ]
            if any(refusals):
                shutil.rmtree(folder)
                context.is_reusable = False
                context.warnings += [f"The compiler for {chip} refused {each}" for each in refusals if each]
            else:
                written = context.written(model)
                place = folder.relative_to(context.output)
                graphs = tuple(_with_context(written, graph, chip, place) for graph in graphs)
        context.notes |= {"compiler": provider.description(), "npu_compilation": rows}
        return model.changed(graphs=graphs)


def _with_context(model: Model, graph: Graph, chip: str, place: Path) -> Graph:
    from stt_workflows.plugin import read_onnx

    file = (place / Path(graph.file).name).as_posix()
    nodes = read_onnx(model, graph.changed(file=file)).graph
    context_names = [node.attributes.get_string("ep_cache_context") for node in nodes]
    binaries = {(place / name).as_posix() for name in context_names if name}
    return graph.changed(compiled=graph.compiled | {chip: (file, *sorted(binaries))})
