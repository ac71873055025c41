"""A plain graph's part of model.json: how its outputs follow the batch and the length of its inputs."""

from pydantic import Field

from stt_workflows.plugin import Record

BATCH = "batch"
VALID_LENGTH = "valid_length"
"""An input that pinning adds, so that convolutions and recurrent layers can ignore the padding."""


class LengthRule(Record):
    """An axis whose size is (length + offset) // stride * factor."""

    axis: int = Field(ge=0, lt=32)
    offset: int = Field(0, ge=-(2**25), le=2**25)
    stride: int = Field(1, ge=1, le=2**25)
    factor: int = Field(1, ge=1, le=2**25)

    def size(self, length: int) -> int:
        return (length + self.offset) // self.stride * self.factor


class OutputAxes(Record):
    batch: int | None = Field(None, ge=0, lt=32)
    length: LengthRule | None = None


class GraphSettings(Record):
    batch_dimension: str | None = None
    length_dimension: str | None = None
    pads_length: bool = True
    """False where padding would change the outputs."""
    outputs: dict[str, OutputAxes] = {}
    """Empty until the graph is pinned."""
