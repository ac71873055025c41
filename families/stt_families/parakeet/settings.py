"""Parakeet's part of model.json."""

from typing import Annotated

from pydantic import Field

from stt_workflows.plugin import Record

# A checkpoint's model_type.
TDT = "parakeet_tdt"
CTC = "parakeet_ctc"
# The graphs' roles.
CONFORMER = "conformer"
PREDICTOR = "predictor"
JOINT = "joint"

MEL_FILTERS_FILE = "mel_filters.npy"
_Token = Annotated[int, Field(ge=0, le=2**20)]


class FeatureSettings(Record):
    mel_bins: int = Field(ge=1, le=1024)
    fft_size: int = Field(ge=2, le=4096)
    window_size: int = Field(ge=2, le=4096)
    hop: int = Field(ge=16, le=1024)
    preemphasis: float = Field(ge=0, le=1)


class TransducerSettings(Record):
    blank: _Token
    durations: tuple[Annotated[int, Field(ge=0, le=1024)], ...] = Field(min_length=1, max_length=1024)
    """How many positions each of the joint's last outputs moves on."""
    most_tokens_at_a_position: int = Field(ge=1, le=1024)
    state_size: int = Field(ge=1, le=2**20)
    """Of the prediction network: each layer's hidden state, and then its cell."""
    suppressed: tuple[_Token, ...] = ()


class ParakeetSettings(Record):
    labels: tuple[str, ...]
    """The text of each token. The blank and other special ones are empty, and a space opens a word."""
    languages: tuple[str, ...] = ()
    """Those that its model card lists."""
    features: FeatureSettings
    subsampling: int = Field(ge=2, le=64)
    """Frames of features in one of the encoder's positions."""
    most_positions: int = Field(ge=1, le=2**16)
    """The graph holds the projections of distances up to this."""
    transducer: TransducerSettings | None = None
    """None for a CTC head."""

    @property
    def stride(self) -> int:
        """Samples from one position to the next."""
        return self.subsampling * self.features.hop

    def positions(self, frames: int) -> int:
        return -(-frames // self.subsampling)
