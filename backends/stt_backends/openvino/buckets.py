"""Finds the buckets that one compiled graph can serve.

A CPU repacks the weights for every graph that it compiles, so each bucket would hold a copy of its own.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from xml.etree import ElementTree

from stt_workflows.plugin import Graph, Model

_ANY_SIZE = -1


def alike_graphs(model: Model, role: str) -> list[list[Graph]]:
    """The role's graphs, in groups that have the same nodes and weights and differ only in their inputs' sizes."""
    graphs = model.graphs(role)
    groups = defaultdict(list)
    for graph in graphs:
        is_a_bucket = len(graphs) > 1 and graph.inputs and not graph.dimensions
        groups[_structure(model, graph) if is_a_bucket else graph.file].append(graph)
    return list(groups.values())


def common_shapes(graphs: Sequence[Graph]) -> dict[str, list[int | str]]:
    """For each input, the shape that it has in all the graphs."""
    shapes = {name: [graph.inputs[name].shape for graph in graphs] for name in graphs[0].inputs}
    common = {}
    for name, own in shapes.items():
        sizes_by_axis = zip(*own, strict=True)
        common[name] = [sizes[0] if len(set(sizes)) == 1 else _ANY_SIZE for sizes in sizes_by_axis]
    return common


def _structure(model: Model, graph: Graph) -> Hashable:
    try:
        root = ElementTree.parse(model.path(graph.file)).getroot()
    except (OSError, ElementTree.ParseError):  # OpenVINO says what is wrong, if this bucket is ever needed
        return graph.file
    layers = (layer for layer in root.iter("layer") if layer.get("type") != "Parameter")
    parts = []
    for layer in layers:
        parts += [layer, *layer.findall("data")]
    parts += root.iter("edge")
    return graph.weights, tuple(graph.inputs), tuple(tuple(part.items()) for part in parts)
