"""Gives ONNX graphs static shapes, and folds the nodes that only computed shapes."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import onnx_ir as ir
from onnx_ir.passes import common
from onnxscript import optimizer

from stt_passes.pinning import Pinner
from stt_workflows.plugin import Graph, InputError, read_onnx, save_onnx_together

_MOST_ROUNDS = 8
_REPAIRS = "OpenVINOPinShapes repairs such a graph, for Intel's NPU; else export it again with that dimension dynamic."


class OnnxPinner(Pinner):
    suffix = ".onnx"

    def _reshaped(self, original: Graph, planned: Graph) -> tuple[Any, Sequence[str]]:
        static = read_onnx(self._model, original)
        shapes = planned.shapes(planned.sizes)
        for value in (each for each in static.graph.inputs if each.name in shapes):
            shape = shapes[str(value.name)]
            sizes = zip(value.shape or (), shape, strict=False)
            if any(isinstance(old, int) and old > 0 and old != new for old, new in sizes):
                raise InputError(f"the export fixed {value.name} at {value.shape}, so it cannot be {shape}. {_REPAIRS}")
            value.shape = ir.Shape(shape)
        for node in static.graph:
            for value in node.outputs:
                value.shape = None  # an export may have noted the sizes that it was traced with
        for _ in range(_MOST_ROUNDS):  # a folded shape lets inference go further
            common.ShapeInferencePass(check_type=False, strict_mode=False)(static)
            if not optimizer.fold_constants(static, onnx_shape_inference=True).modified:
                break
        common.RemoveUnusedNodesPass()(static)
        return static, [node.name or node.op_type for node in static.graph if _is_dynamic(node)]

    def _save(self, graphs: Iterable[tuple[Graph, Any]]) -> tuple[Graph, ...]:
        originals = self._model.manifest.graphs
        saved = save_onnx_together(itertools.chain(self._unpinned(originals), graphs), self._context.output)
        unpinned = {graph.role: graph.file for graph in saved[: len(originals)]}
        return tuple(graph.changed(unpinned=unpinned[graph.role]) for graph in saved[len(originals) :])

    def _unpinned(self, originals: Sequence[Graph]) -> Iterator[tuple[Graph, ir.Model]]:
        for graph in originals:
            yield graph.changed(file=f"{Path(graph.file).stem}_unpinned.onnx"), read_onnx(self._model, graph)


def _is_dynamic(node: ir.Node) -> bool:
    """Inference knows nothing of an operator from another domain, nor then of those after it."""
    return any(value.shape is not None and value.shape.is_dynamic() for value in node.outputs if value.name)
