"""Hears chunks with the transducer, and times the tokens that it gives."""

import itertools
from collections.abc import Callable, Iterator, Sequence

from stt_families.parakeet.keywords import KeywordSearch
from stt_families.parakeet.tdt import Emission, Floats, Transducer
from stt_families.timed_tokens import TimedToken, segment_of
from stt_workflows.plugin import BatchDecoder, Chunk, Samples, Segment


class TdtDecoder(BatchDecoder):
    def __init__(
        self, encode: Callable[[Samples], Floats], transducer: Transducer, stride: int, keywords: Sequence[str]
    ):
        """`stride` is the samples from one of the encoder's positions to the next."""
        self._encode = encode
        self._transducer = transducer
        self._stride = stride
        self._keywords = KeywordSearch(keywords, transducer) if keywords else None

    def feed_each(self, chunks: Sequence[Chunk]) -> Iterator[list[Segment | None]]:
        encoded = [self._encode(chunk.samples) for chunk in chunks]
        emissions = self._transducer.decode(encoded, self._keywords.after_keyword if self._keywords else None)
        for chunk, own in zip(chunks, emissions, strict=True):
            yield [segment_of(list(self._timed(chunk, own)))]

    def _timed(self, chunk: Chunk, emissions: Sequence[Emission]) -> Iterator[TimedToken]:
        """The tokens at one position share the time until the next position."""
        last_end = None
        for position, group in itertools.groupby(emissions, lambda emission: emission.position):
            together = list(group)
            offset = position * self._stride
            length = min(max(1, together[-1].duration) * self._stride, len(chunk.samples) - offset)
            for index, emission in enumerate(together):
                start = chunk.start + offset + length * index // len(together)
                end = chunk.start + offset + length * (index + 1) // len(together)
                if last_end is not None and _is_closing_mark(emission.text):
                    start = last_end
                    end = last_end
                last_end = end
                yield TimedToken(emission.text, start, end, emission.logprob, emission.id)


def _is_closing_mark(text: str) -> bool:
    """Punctuation after a word takes no time, though the model may write it far into the pause."""
    return not text.startswith(" ") and not any(character.isalnum() for character in text)
