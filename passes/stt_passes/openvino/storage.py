"""Writes OpenVINO graphs with one file of weights between them, each distinct tensor stored once."""

import hashlib
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO
from xml.etree import ElementTree

import openvino as ov

from stt_workflows.plugin import Graph

WEIGHTS_FILE = "weights.bin"
_ALIGNMENT = 64


def save_graphs(graphs: Iterable[tuple[Graph, Any]], folder: Path) -> tuple[Graph, ...]:
    """Each description with its `openvino.Model`. Returns the descriptions, naming the new files."""
    saved = []
    offsets: dict[bytes, int] = {}
    with (folder / WEIGHTS_FILE).open("wb") as shared, tempfile.TemporaryDirectory(dir=folder) as scratch:
        alone = Path(scratch) / "graph.xml"
        for graph, model in graphs:
            try:
                ov.save_model(model, alone, compress_to_fp16=False)
            except RuntimeError as error:
                if "iostream" in str(error):
                    raise OSError(f"{folder}: OpenVINO could not write {graph.file}. Is the disk full?") from None
                raise
            tree = ElementTree.parse(alone)
            with alone.with_suffix(".bin").open("rb") as own:
                for data in tree.iterfind(".//layer[@type='Const']/data"):
                    data.set("offset", str(_store(_read(own, data), shared, offsets)))
            file = Path(graph.file).with_suffix(".xml").name
            tree.write(folder / file, encoding="utf-8", xml_declaration=True)
            saved.append(graph.model_copy(update={"file": file, "weights": WEIGHTS_FILE}))
        shared.write(bytes(_ALIGNMENT))  # OpenVINO refuses an empty file, even for a graph without weights
    return tuple(saved)


def _read(own: BinaryIO, data: ElementTree.Element) -> bytes:
    own.seek(int(data.attrib["offset"]))
    content = own.read(size := int(data.attrib["size"]))
    if len(content) != size:
        raise OSError(f"{own.name} was cut short. Is the disk full?")
    return content


def _store(content: bytes, shared: BinaryIO, offsets: dict[bytes, int]) -> int:
    digest = hashlib.sha256(content).digest()
    if digest not in offsets:
        shared.write(bytes(-shared.tell() % _ALIGNMENT))
        offsets[digest] = shared.tell()
        shared.write(content)
    return offsets[digest]
