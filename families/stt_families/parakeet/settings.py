"""Parakeet's part of model.json."""

from pydantic import Field, NonNegativeInt

from stt_workflows.plugin import Record

CONFORMER, PREDICTOR, JOINT = "conformer", "predictor", "joint"
MEL_FILTERS_FILE = "mel_filters.npy"


class FeatureSettings(Record):
    mel_bins: int = Field(ge=1)
    fft_size: int = Field(ge=2)
    window_size: int = Field(ge=2)
    hop: int = Field(ge=1)
    preemphasis: float


class TransducerSettings(Record):
    blank: int = Field(ge=0)
    durations: tuple[NonNegativeInt, ...] = Field(min_length=1)
    """How many positions each of the joint's last outputs moves on."""
    most_tokens_at_a_position: int = Field(ge=1)
    state_size: int = Field(ge=1)
    """Of the prediction network: each layer's hidden state, and then its cell."""
    suppressed: tuple[int, ...] = ()


class ParakeetSettings(Record):
    labels: tuple[str, ...]
    """The text of each token. The blank and other special ones are empty, and a space opens a word."""
    languages: tuple[str, ...] = ()
    """Those that its model card lists."""
    features: FeatureSettings
    subsampling: int = Field(ge=2)
    """Frames of features in one of the encoder's positions."""
    most_positions: int = Field(ge=1)
    """The graph holds the projections of distances up to this."""
    transducer: TransducerSettings | None = None
    """None for a CTC head."""

    @property
    def stride(self) -> int:
        """Samples from one position to the next."""
        return self.subsampling * self.features.hop

    def positions(self, frames: int) -> int:
        return -(-frames // self.subsampling)
