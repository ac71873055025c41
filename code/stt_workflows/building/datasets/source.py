"""Which data set to read, and how."""

from typing import Literal, TypeAlias

from pydantic import Field

from stt_workflows.records import Record

SAMPLE = "builtin:sample"
HUB_PREFIX = "hf:"
Scoring: TypeAlias = Literal["standard", "leaderboard"]


class DataSource(Record):
    data_name: str | tuple[str, ...] = SAMPLE
    """A manifest, table or folder; "builtin:sample"; or "hf:NAME" on the Hub. A list is pooled."""
    split: str | None = None
    """Which part to take, as in the `datasets` library: "test", "test[:100]" or "dev+test"."""
    subset: str | None = None
    """The configuration to take, such as a language: by the data set's card, a folder, or a column of this name."""
    audio_col: str | None = None
    """The column or key that holds the audio. The usual names need not be given."""
    text_col: str | None = None
    """The column or key that holds the reference."""
    language_col: str | None = None
    speaker_col: str | None = None
    columns_are_optional: bool = False
    """A layout without columns then only warns of those keys. --data sets it, since they were meant for other data."""
    group_by: tuple[str, ...] = ()
    """Columns to break the results down by, besides language, speaker and any column with a few distinct values."""
    language: str | None = None
    """For recordings that state none, or all the same, or an unknown one. Else the model detects it."""
    normaliser: Scoring = "standard"
    """What is no error. "leaderboard" scores English as the Open ASR Leaderboard does, with Whisper's normaliser."""
    max_samples: int | None = Field(None, ge=1)
    """Take only this many recordings: the first ones of each set in turn or, with `seed`, a random sample."""
    seed: int | None = None
    user_script: str | None = None
    """A Python file whose `function` takes the path in `data_name` and yields one dict for each recording."""
    function: str = "load"

    @property
    def names(self) -> tuple[str, ...]:
        return (self.data_name,) if isinstance(self.data_name, str) else self.data_name
