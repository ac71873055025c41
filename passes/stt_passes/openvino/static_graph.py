"""Gives OpenVINO graphs static shapes."""

from collections.abc import Iterable, Sequence
from typing import Any

from stt_passes.pinning import Pinner
from stt_workflows.plugin import Graph, read_openvino, save_openvino


class OpenVINOPinner(Pinner):
    suffix = ".xml"

    def _reshaped(self, original: Graph, planned: Graph) -> tuple[Any, Sequence[str]]:
        static = read_openvino(self._model, original)
        static.reshape(planned.shapes(planned.sizes))
        return static, [node.get_friendly_name() for node in static.get_ordered_ops() if _is_dynamic(node)]

    def _save(self, graphs: Iterable[tuple[Graph, Any]]) -> tuple[Graph, ...]:
        return save_openvino(graphs, self._context.output)


def _is_dynamic(node: Any) -> bool:
    return any(output.get_partial_shape().is_dynamic for output in node.outputs())
