"""Whisper's part of model.json. Every value is read from the checkpoint or set by a pass."""

from pydantic import Field, field_serializer

from stt_workflows.plugin import Record

TOKENIZER_FILE = "tokenizer.json"
MEL_FILTERS_FILE = "mel_filters.npy"
FRAMES_PER_POSITION = 2  # the stride of the encoder's second convolution
MAX_BEAMS = 16
_MOST_ALIGNING_HEADS = 24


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
    margin: int
    stand_ins: int


class SearchDefaults(Record):
    beams: int = 1
    task: str = "transcribe"
    max_new_tokens: int | None = Field(None, exclude_if=lambda limit: limit is None)
    timestamps: bool = Field(False, exclude_if=lambda is_on: not is_on)


class HardSpeech(Record):
    segment_confidence: float
    recording_confidence: float
    conversation_confidence: float
    beams: int
    max_segment_s: float | None


class WhisperSettings(Record):
    mel_bins: int
    fft_size: int
    hop: int
    encoder_positions: int
    decoder_positions: int
    decoder_layers: int
    heads: int
    width: int
    vocabulary_size: int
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
