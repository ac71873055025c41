"""Whisper's part of model.json. Every value is read from the checkpoint or set by a pass."""

from typing import Annotated, Self

from pydantic import Field, field_serializer, model_validator

from stt_workflows.plugin import Record

TOKENIZER_FILE = "tokenizer.json"
MEL_FILTERS_FILE = "mel_filters.npy"
FRAMES_PER_POSITION = 2  # the stride of the encoder's second convolution
MAX_BEAMS = 16
_MOST_ALIGNING_HEADS = 24
_MOST_POSITIONS = 8192
_MOST_STORED_BEAMS = 64
_Probability = Annotated[float, Field(ge=0, le=1)]


class SpecialTokens(Record):
    end: int
    start: int
    previous: int | None
    no_speech: int | None
    no_timestamps: int
    """The timestamps follow it: the next id is 0.00 s, and each later one adds a position."""
    languages: dict[str, int]
    """Empty for an English-only model, which takes neither a language nor a task."""
    tasks: dict[str, int]
    added: frozenset[int] = Field(frozenset(), exclude_if=lambda tokens: not tokens)
    """Text tokens that a fine-tune has added, most often after the timestamps."""

    @field_serializer("added")
    def _in_order(self, tokens: frozenset[int]) -> list[int]:
        return sorted(tokens)

    def is_text(self, token: int) -> bool:
        return token < self.end or token in self.added


class Folding(Record):
    margin: int = Field(ge=0, le=_MOST_POSITIONS)
    stand_ins: int = Field(ge=2, le=_MOST_POSITIONS)


class SearchDefaults(Record):
    beams: int = Field(1, ge=1, le=_MOST_STORED_BEAMS)
    task: str = "transcribe"
    max_new_tokens: int | None = Field(None, ge=1, exclude_if=lambda limit: limit is None)
    timestamps: bool = Field(False, exclude_if=lambda is_on: not is_on)


class HardSpeech(Record):
    segment_confidence: _Probability
    recording_confidence: _Probability
    conversation_confidence: _Probability
    beams: int = Field(ge=1, le=_MOST_STORED_BEAMS)
    max_segment_s: float | None = Field(ge=1, allow_inf_nan=False)


class WhisperSettings(Record):
    mel_bins: int = Field(ge=1, le=1024)
    fft_size: int = Field(ge=2, le=4096)
    hop: int = Field(ge=16, le=1024)
    encoder_positions: int = Field(ge=1, le=_MOST_POSITIONS)
    decoder_positions: int = Field(ge=2, le=_MOST_POSITIONS)
    decoder_layers: int = Field(ge=1, le=256)
    heads: int = Field(ge=1, le=256)
    width: int = Field(ge=1, le=16_384)
    vocabulary_size: int = Field(ge=1, le=2**20)
    tokens: SpecialTokens
    suppressed: tuple[int, ...]
    suppressed_at_start: tuple[int, ...]
    alignment_heads: tuple[tuple[int, int], ...]
    """The (layer, head) pairs of cross-attention that follow the audio."""
    language: str | None = None
    """The language that the checkpoint was fine-tuned for, or that a pass fixed."""
    folding: Folding | None = None
    search: SearchDefaults = SearchDefaults()
    hard_speech: HardSpeech | None = None

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"{self.heads} heads cannot share a width of {self.width}")
        own = self.tokens
        named = [own.end, own.start, own.previous or 0, own.no_speech or 0, *own.languages.values()]
        named += [own.no_timestamps, *own.tasks.values(), *own.added, *self.suppressed, *self.suppressed_at_start]
        if not 0 <= min(named) <= max(named) < self.vocabulary_size:
            raise ValueError(f"a token lies outside the vocabulary of {self.vocabulary_size}")
        if not all(0 <= layer < self.decoder_layers and 0 <= head < self.heads for layer, head in self.alignment_heads):
            raise ValueError("alignment_heads names a head that the decoder lacks")
        return self

    @property
    def aligning_heads(self) -> tuple[tuple[int, int], ...]:
        """A checkpoint that lists none has all of its later layers' in `alignment_heads`, and some of those do."""
        return self.alignment_heads[:: -(-len(self.alignment_heads) // _MOST_ALIGNING_HEADS)]

    @property
    def languages(self) -> list[str]:
        return list(self.tokens.languages) or ["en"]

    @property
    def samples_per_position(self) -> int:
        return self.hop * FRAMES_PER_POSITION

    @property
    def head_size(self) -> int:
        return self.width // self.heads

    @property
    def first_timestamp(self) -> int:
        return self.tokens.no_timestamps + 1

    @property
    def timestamps(self) -> range:
        """Their ids: one for the start of each position, and one for the end of the last."""
        zero = self.first_timestamp
        return range(zero, min(self.vocabulary_size, zero + self.encoder_positions + 1))

    def positions_needed(self, sample_count: int) -> int:
        if self.folding is None:
            return self.encoder_positions
        audio_positions = -(-sample_count // self.samples_per_position)
        return min(self.encoder_positions, audio_positions + self.folding.margin + self.folding.stand_ins)

    def samples_held(self, positions: int) -> int:
        """The longest audio that an encoder of so many positions takes."""
        if self.folding is not None and positions < self.encoder_positions:
            positions -= self.folding.margin + self.folding.stand_ins
        return positions * self.samples_per_position
