"""What a GE2E encoder keeps in model.json, and the names of its parts."""

from pydantic import Field

from stt_workflows.plugin import Record

LSTM_STEP = "lstm_step"
ROWS = "rows"
OUTER_LAYERS_FILE = "outer_layers.npz"


class Ge2eSettings(Record):
    layers: int = Field(ge=1, le=16)
    width: int = Field(ge=1, le=4096)
