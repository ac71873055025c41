"""A CTC model's part of model.json."""

from pydantic import Field

from stt_workflows.plugin import Record

GROUP_NORM_FILE = "group_norm.npz"
LENGTH = "samples"
"""The key in a pinned graph's `sizes` that holds its length, whatever the graph calls that dimension."""


class CtcSettings(Record):
    labels: tuple[str, ...] = Field(min_length=1)
    """The text of each class. The blank and other special ones are empty, and the word delimiter is a space."""
    normalise: bool
    """Whether the samples are brought to zero mean and unit variance."""
    languages: tuple[str, ...] = ()
    """As the checkpoint states them, if it does."""
    stride: int = Field(ge=1, le=16_000)
    """Samples from one frame to the next."""
    receptive_field: int | None = Field(None, ge=1, le=16_000)
    """Samples in one frame. Known only for our own export."""
    group_norm: bool = False
    """Whether the graph takes the first layer's normalisation from the host."""
    samples_input: str = "samples"
    length_dimension: str = LENGTH
    mask_input: str | None = None
    """Another exporter's attention mask, with one value for each sample."""

    @property
    def writes_phonemes(self) -> bool:
        """Phonemes stand apart, so each label opens with a space."""
        written = [label for label in self.labels if label.strip()]
        return all(label.startswith(" ") for label in written)

    def frames(self, sample_count: int) -> int:
        assert self.receptive_field is not None
        return (sample_count - self.receptive_field) // self.stride + 1
