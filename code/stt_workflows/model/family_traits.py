"""What a model's family says of its settings and graphs. `Family` adds all that works on a model."""

from typing import Any, Generic

from typing_extensions import TypeVar

from stt_workflows.records import Record

Settings = TypeVar("Settings", bound=Record, default=Any)


class FamilyTraits(Generic[Settings]):
    settings: type[Settings]
    """Its part of model.json."""
    audio_role: str | None = None
    """The graph that takes the audio, and whose activations are calibrated. None for a family that takes no audio."""
    autoregressive_roles: tuple[str, ...] = ()
    """The graphs that run once for each token, on a cache."""
    cache_prefixes: tuple[str, ...] = ()
    """How the names begin of the inputs and outputs that are caches. A device may keep those, in 16 bits."""
    bucket_axis: str | None = None
    """The key in a static graph's `sizes` that says how much audio it holds."""
