"""What KServe v2 says of the model, over REST and gRPC alike: one audio file in, one text out."""

import struct
from collections.abc import Mapping, Sequence
from typing import Any

from stt_workflows.hearing.keywords import keywords_in
from stt_workflows.hearing.request import Options
from stt_workflows.serve.service import RefusalError, Service, warnings_in_a_line
from stt_workflows.transcript.records import Transcript
from stt_workflows.version import __version__

INPUT = "audio"
OUTPUT = "text"
VERSION = "1"
SERVER_METADATA: dict[str, Any] = {
    "name": "stt-workflows",
    "version": __version__,
    "extensions": ["binary_tensor_data"],
}
_LENGTH = struct.Struct("<I")


def tensor(name: str) -> dict[str, Any]:
    return {"name": name, "datatype": "BYTES", "shape": [1]}


def model_metadata(service: Service) -> dict[str, Any]:
    return {
        "name": service.name,
        "versions": [VERSION],
        "platform": "stt-workflows",
        "inputs": [tensor(INPUT)],
        "outputs": [tensor(OUTPUT)],
    }


def has_model(service: Service, name: str, version: str) -> bool:
    return name == service.name and version in ("", VERSION)


def check_model(service: Service, name: str, version: str) -> None:
    if not has_model(service, name, version):
        in_version = f" in version {version}" if version else ""
        raise RefusalError(404, f'There is no model "{name}"{in_version}. This server has "{service.name}".')


def check_tensors(inputs: Sequence[tuple[Any, Any, Sequence[Any]]], outputs: Sequence[Any]) -> None:
    """`inputs` holds the name, type and shape of each."""
    is_audio = [(name, kind) for name, kind, _ in inputs] == [(INPUT, "BYTES")]
    if not is_audio or any(size != 1 for size in inputs[0][2]):
        got = ", ".join(f"{name} ({kind} {list(shape)})" for name, kind, shape in inputs[:5]) or "none"
        raise RefusalError(
            400,
            f'The model takes one input: "{INPUT}", of type BYTES and shape [1], holding an audio file. It got: {got}.',
        )
    if any(name != OUTPUT for name in outputs):
        raise RefusalError(400, f'The model has one output: "{OUTPUT}".')


def options_from(parameters: Mapping[str, Any]) -> Options:
    for name in ("language", "prompt", "task", "keywords"):
        if not isinstance(parameters.get(name, ""), str):
            raise RefusalError(400, f"The parameter {name} should be a string.")
    return {
        "language": parameters.get("language"),
        "prompt": parameters.get("prompt"),
        "task": parameters.get("task"),
        "keywords": keywords_in(parameters.get("keywords", "")),
    }


def reply_parameters(transcript: Transcript) -> dict[str, str]:
    line = warnings_in_a_line(transcript)
    return {"notices": line} if line else {}


def unpack(raw: bytes) -> bytes:
    """A raw BYTES element is its length and then its content."""
    if len(raw) < _LENGTH.size or _LENGTH.unpack_from(raw)[0] != len(raw) - _LENGTH.size:
        raise RefusalError(
            400, f'The data of "{INPUT}" should be the file\'s length as 4 little-endian bytes, then the file.'
        )
    return raw[_LENGTH.size :]


def pack(text: str) -> bytes:
    return _LENGTH.pack(len(text.encode())) + text.encode()
