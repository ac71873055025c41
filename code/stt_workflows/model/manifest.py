"""What model.json holds."""

from typing import Any, Literal

from pydantic import Field

from stt_workflows.records import Record

Device = Literal["cpu", "gpu", "npu"]
Trait = Literal["folded", "fused", "quantized", "static", "bf16", "beam_search", "end_to_end"]


class Port(Record):
    """One input of a graph."""

    dtype: str
    shape: tuple[int | str, ...]
    """A name stands for a dimension that varies until it is pinned."""


class Graph(Record):
    role: str
    """What the graph does in its family, such as "encoder"."""
    file: str
    weights: str | None = None
    """The file that holds its weights, which other graphs may share."""
    inputs: dict[str, Port] = {}
    sizes: dict[str, int] = {}
    """The size that each named dimension is pinned to."""
    unpinned: str | None = Field(None, exclude_if=lambda name: name is None)
    """The graph that this one was pinned from, on the same weights. On a CPU it can serve every bucket."""
    compiled: dict[str, tuple[str, ...]] = Field({}, exclude_if=lambda chips: not chips)
    """By chip: the file that holds it compiled, then those which that one refers to."""

    @property
    def files(self) -> list[str]:
        named = (self.file, self.weights, self.unpinned, *(name for own in self.compiled.values() for name in own))
        return [name for name in named if name]

    @property
    def dimensions(self) -> dict[str, list[str]]:
        """Each named dimension, with the inputs that have it."""
        named = dict.fromkeys(size for port in self.inputs.values() for size in port.shape if isinstance(size, str))
        return {size: [name for name, port in self.inputs.items() if size in port.shape] for size in named}

    def shapes(self, sizes: dict[str, int]) -> dict[str, list[int]]:
        """The shape of each input, with `sizes` put in for the named dimensions."""
        return {
            name: [sizes[size] if isinstance(size, str) else size for size in port.shape]
            for name, port in self.inputs.items()
        }


class Source(Record):
    """Where the model came from."""

    name: str
    revision: str | None = None
    licence: str | None = None
    sha256: str
    """Of its weights, configuration and tokenizer together."""


class AppliedPass(Record):
    type: str
    options: dict[str, Any]


class Segmentation(Record):
    """How a recording is cut to fit the model."""

    max_segment_s: float | None = Field(None, ge=1)
    """The longest piece of a recording that exceeds the model's window. Default: the window."""
    skip_silence: bool = True
    """Leave out stretches without speech."""
    max_pause_s: float = Field(2.0, ge=1.2, le=30)
    """A stretch without speech is left out when it is longer than this."""


class Accelerator(Record):
    """A device to run on."""

    device: Device
    fallback: Device | None = None
    """Where to run when the device is absent, cannot compile the model, gives a wrong answer or fails."""
    execution_providers: tuple[str, ...] = ()
    """ONNX Runtime's providers, best first. Default: the usual ones for the device."""
    backend: str | None = Field(None, exclude_if=lambda name: name is None)
    """The installed backend that runs the graphs. Default: the one that is named after their format."""


CPU = Accelerator(device="cpu")


class Manifest(Record):
    format_version: Literal[1] = 1
    family: str
    format: str
    """"pytorch" for a checkpoint; else what a pass gave, such as "onnx", "openvino" or "genai"."""
    traits: tuple[Trait, ...] = ()
    graphs: tuple[Graph, ...] = ()
    companions: tuple[str, ...] = ()
    """Files that another runtime expects beside the graphs."""
    settings: dict[str, Any] = {}
    """The family's record, as JSON values. `Model.settings` is the record itself."""
    source: Source
    passes: tuple[AppliedPass, ...] = ()
    segmentation: Segmentation = Segmentation()
    batch_size: int = 1
    """How many segments of a recording are decoded together, where shapes are not static."""
    target: Accelerator = CPU
    files: dict[str, int] = {}
    """In a delivered package: the size in bytes of every other file."""
    hashes: dict[str, str] = Field({}, exclude_if=lambda hashes: not hashes)
    """And the SHA-256 of each."""
