"""What the pinning passes of both formats declare."""

from typing import Annotated

from pydantic import Field

from stt_workflows.plugin import Pass

_SizeList = Annotated[tuple[Annotated[int, Field(ge=1)], ...], Field(min_length=1, max_length=32)]


class PinShapes(Pass):
    adds = ("static",)

    sizes: dict[str, _SizeList] = {}
    """The sizes to build, by dimension. Whisper has `positions` (the buckets, 50 to a second), `slots` (each
    bucket's cache of tokens) and `tokens` (taken in one step, for the prompt). A CTC model has `seconds` or
    `samples`, and Parakeet `seconds`. A plain graph has its own names, and `batch`; `inspect` lists them."""
    allow_inexact_padding: bool = False
    """For another tool's graph whose outputs change when its input is padded. By default such a recogniser is refused,
    and a plain graph takes only the lengths that are pinned. With true, it is padded all the same."""

    def pinned_dimensions(self) -> tuple[str, ...]:
        return tuple(self.sizes)
