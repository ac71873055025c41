"""What model.json holds."""

from pathlib import PureWindowsPath
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from stt_workflows.records import Record

MOST_IN_A_BATCH = 64

Device = Literal["cpu", "gpu", "npu"]
Trait = Literal["folded", "fused", "quantized", "static", "bf16", "beam_search", "end_to_end"]


def _inside_the_folder(name: str) -> str:
    path = PureWindowsPath(name)  # it knows both separators, and drives
    if path.anchor or ".." in path.parts or not path.parts or "\0" in name:
        raise ValueError(f'"{name[:80]}" is not a file inside the model\'s folder')
    return name


FileName = Annotated[str, Field(max_length=1000), AfterValidator(_inside_the_folder)]
Size = Annotated[int, Field(ge=0, le=2**25)]
"""Of one dimension. Half an hour of samples fits."""


class Port(Record):
    """One input of a graph."""

    dtype: str = Field(max_length=64)
    shape: tuple[Size | str, ...] = Field(max_length=32)
    """A name stands for a dimension that varies until it is pinned."""


class Graph(Record):
    role: str
    """What the graph does in its family, such as "encoder"."""
    file: FileName
    weights: FileName | None = None
    """The file that holds its weights, which other graphs may share."""
    inputs: dict[str, Port] = {}
    sizes: dict[str, Size] = {}
    """The size that each named dimension is pinned to."""
    unpinned: FileName | None = Field(None, exclude_if=lambda name: name is None)
    """The graph that this one was pinned from, on the same weights. On a CPU it can serve every bucket."""
    compiled: dict[str, tuple[FileName, ...]] = Field({}, exclude_if=lambda chips: not chips)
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

    max_segment_s: float | None = Field(None, ge=1, allow_inf_nan=False)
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
    graphs: tuple[Graph, ...] = Field((), max_length=4096)
    companions: tuple[FileName, ...] = ()
    """Files that another runtime expects beside the graphs."""
    settings: dict[str, Any] = {}
    """The family's record, as JSON values. `Model.settings` is the record itself."""
    source: Source
    passes: tuple[AppliedPass, ...] = ()
    segmentation: Segmentation = Segmentation()
    batch_size: int = Field(1, ge=1, le=MOST_IN_A_BATCH)
    """How many segments of a recording are decoded together, where shapes are not static."""
    separation: float | None = Field(None, gt=0, le=10, exclude_if=lambda separation: separation is None)
    """For a speaker encoder: the workflow's threshold, in place of its family's."""
    target: Accelerator = CPU
    files: dict[FileName, Annotated[int, Field(ge=0)]] = {}
    """In a delivered package: the size in bytes of every other file."""
    hashes: dict[FileName, str] = Field({}, exclude_if=lambda hashes: not hashes)
    """And the SHA-256 of each."""
    seal: str | None = Field(None, exclude_if=lambda seal: seal is None)
    """With those, the SHA-256 of the keys that describe the graphs. Only a pass may change them."""
