"""Reads and writes OpenVINO graphs. They share one file of weights, with each distinct tensor stored once."""

import functools
import itertools
import re
import tempfile
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO
from xml.etree import ElementTree

import openvino as ov

from stt_workflows.errors import InputError, one_line
from stt_workflows.model.folder import Model
from stt_workflows.model.manifest import Graph
from stt_workflows.model.weights_file import WEIGHTS_FILE, WeightsFile

_GENERATED_NAME = re.compile(r"^([A-Z][A-Za-z0-9]*)_\d+")
_FIRST_USE = threading.Lock()


def openvino_core() -> Any:
    with _FIRST_USE:
        return _core()


@functools.cache
def _core() -> Any:
    shared = ov.Core()
    # On a CPU with BF16, the default precision turns a static decoder's output into garbage.
    shared.set_property("CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    return shared


def read_openvino(model: Model, graph: Graph, weights: Any = None) -> Any:
    """An `openvino.Model`. If `weights` are given, as a tensor, they must outlive whatever is made from it."""
    paths = [model.path(name) for name in (graph.file, graph.weights) if name]
    try:
        if weights is None:
            return openvino_core().read_model(*paths)
        return openvino_core().read_model(paths[0].read_bytes(), weights)
    except RuntimeError as error:
        raise InputError(f"{paths[0]}: OpenVINO cannot read it: {one_line(error)}") from None


def save_openvino(graphs: Iterable[tuple[Graph, Any]], folder: Path) -> tuple[Graph, ...]:
    """Each description with its `openvino.Model`. Returns the descriptions, naming the new files."""
    saved = []
    with WeightsFile(folder) as shared, tempfile.TemporaryDirectory(dir=folder) as scratch:
        alone = Path(scratch) / "graph.xml"
        for graph, model in graphs:
            try:
                ov.save_model(model, alone, compress_to_fp16=False)
            except RuntimeError as error:
                if "iostream" in str(error):
                    raise OSError(f"{folder}: OpenVINO could not write {graph.file}. Is the disk full?") from None
                raise
            tree = ElementTree.parse(alone)
            _make_reproducible(tree.getroot())
            with alone.with_suffix(".bin").open("rb") as own:
                for data in tree.iterfind(".//layer[@type='Const']/data"):
                    data.set("offset", str(shared.store(_read(own, data))))
            file = Path(graph.file).with_suffix(".xml").name
            tree.write(folder / file, encoding="utf-8", xml_declaration=True)
            saved.append(graph.changed(file=file, weights=WEIGHTS_FILE, unpinned=None, compiled={}))
    return tuple(saved)


def _make_reproducible(net: ElementTree.Element) -> None:
    """OpenVINO names new nodes by a counter that runs through the process, so the same graph gets other bytes."""
    net.set("name", "graph")
    layers = list(net.iter("layer"))
    taken = {layer.attrib["name"] for layer in layers}
    numbers = itertools.count()
    for layer in layers:
        name = layer.attrib["name"]
        if _GENERATED_NAME.match(name) and layer.get("type") != "Parameter":
            renamed = (_GENERATED_NAME.sub(rf"\1.{number}", name) for number in numbers)
            layer.set("name", next(each for each in renamed if each not in taken))
    for info in net.iter("rt_info"):
        for attribute in info.findall("attribute[@name='fused_names']"):
            info.remove(attribute)


def _read(own: BinaryIO, data: ElementTree.Element) -> bytes:
    own.seek(int(data.attrib["offset"]))
    size = int(data.attrib["size"])
    content = own.read(size)
    if len(content) != size:
        raise OSError(f"{own.name} was cut short. Is the disk full?")
    return content
