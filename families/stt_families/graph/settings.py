"""A plain graph's part of model.json: how its outputs follow the batch and the length of its inputs."""

from stt_workflows.plugin import Record

BATCH = "batch"
VALID_LENGTH = "valid_length"
"""An input that pinning adds, so that convolutions and recurrent layers can ignore the padding."""


class LengthRule(Record):
    """An axis whose size is (length + offset) // stride * factor."""

    axis: int
    offset: int = 0
    stride: int = 1
    factor: int = 1

    def size(self, length: int) -> int:
        return (length + self.offset) // self.stride * self.factor


class OutputAxes(Record):
    batch: int | None = None
    length: LengthRule | None = None


class GraphSettings(Record):
    batch_dimension: str | None = None
    length_dimension: str | None = None
    outputs: dict[str, OutputAxes] = {}
    """Empty until the graph is pinned."""
