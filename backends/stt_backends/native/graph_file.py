"""Reads an OpenVINO graph without OpenVINO. A constant is read only when it is asked for, and is not kept."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

from stt_backends.native.library import UnsupportedError, require
from stt_workflows.plugin import Model

_TYPES = {"i8": "i1", "i32": "<i4", "i64": "<i8", "f16": "<f2", "f32": "<f4"}


@dataclass(eq=False)
class Node:
    kind: str
    name: str
    attributes: Mapping[str, str]
    weights_file: Path
    inputs: list["Node"] = field(default_factory=list)

    def expect(self, kind: str, **attributes: str) -> list["Node"]:
        """Its inputs."""
        fits = self.kind == kind and attributes.items() <= self.attributes.items()
        require(fits, f'"{self.name}" is not the {kind} that they expect')
        return self.inputs

    @property
    def shape(self) -> tuple[int, ...]:
        self.expect("Const")
        return tuple(int(size) for size in self.attributes["shape"].split(",") if size.strip())

    def read(self) -> NDArray[Any]:
        shape = self.shape
        kind = self.attributes["element_type"]
        require(kind in _TYPES, f'"{self.name}" is of type {kind}')
        count = math.prod(shape)
        offset = int(self.attributes["offset"])
        end = offset + count * np.dtype(_TYPES[kind]).itemsize
        require(0 <= offset <= end <= self.weights_file.stat().st_size, f'"{self.name}" lies outside the weights')
        return np.fromfile(self.weights_file, _TYPES[kind], count, offset=offset).reshape(shape)


def outputs_of(model: Model, role: str) -> dict[str, Node]:
    graph = model.graphs(role)[0]  # buckets differ only in their sizes, and the kernels take any
    return read_outputs(model.path(graph.file), model.path(graph.weights or graph.file))


def read_outputs(graph_file: Path, weights_file: Path) -> dict[str, Node]:
    """The node that gives each output, by the output's name."""
    try:
        root = ElementTree.parse(graph_file).getroot()
    except (OSError, ElementTree.ParseError) as error:
        raise UnsupportedError(f"{graph_file.name} cannot be read: {error}") from None
    layers = {layer.attrib["id"]: layer for layer in root.iterfind("layers/layer")}
    nodes = {
        key: Node(layer.attrib["type"], layer.attrib["name"], getattr(layer.find("data"), "attrib", {}), weights_file)
        for key, layer in layers.items()
    }
    places = {key: place for place, key in enumerate(layers)}
    for edge in sorted(root.iterfind("edges/edge"), key=lambda edge: int(edge.attrib["to-port"])):
        source = edge.attrib["from-layer"]
        target = edge.attrib["to-layer"]
        require(places[source] < places[target], f"{graph_file.name} is out of order")  # so no walk can go in a circle
        nodes[target].inputs.append(nodes[source])
    return {
        name: nodes[key].inputs[0]
        for key, layer in layers.items()
        if nodes[key].kind == "Result"
        for name in layer.get("output_names", "").split(",")
    }
