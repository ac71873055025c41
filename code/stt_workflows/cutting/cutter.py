"""What cuts a recording into chunks. Ours is the `Segmenter`."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator

from stt_workflows.audio.samples import Samples
from stt_workflows.cutting.chunk import Chunk


class Cutter(ABC):
    """Follows one recording."""

    @abstractmethod
    def feed(self, samples: Samples) -> list[Chunk]:
        """Takes the next samples, and returns the chunks that are now certain."""

    @abstractmethod
    def finish(self) -> list[Chunk]:
        """The recording has ended. Returns its last chunks."""

    def chunks(self, blocks: Iterable[Samples]) -> Iterator[Chunk]:
        """The chunks of a whole recording."""
        for block in blocks:
            yield from self.feed(block)
        yield from self.finish()
