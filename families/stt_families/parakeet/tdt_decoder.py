"""One recording through a transducer: its chunks to timed words."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

from stt_families.parakeet.settings import ParakeetSettings
from stt_families.parakeet.tdt import Emission, Floats, Transducer
from stt_families.phrases import Token, segments_of, words_of
from stt_workflows.plugin import Chunk, Decoder, Request, Samples, Segment


class TdtDecoder(Decoder):
    def __init__(
        self, encode: Callable[[Samples], Floats], transducer: Transducer, settings: ParakeetSettings, request: Request
    ) -> None:
        self._encode, self._transducer, self._settings, self._request = encode, transducer, settings, request

    def feed(self, chunks: Sequence[Chunk]) -> Iterator[Segment | None]:
        encoded = []
        for index, chunk in enumerate(chunks):
            if index:
                yield None
            encoded.append(self._encode(chunk.samples))
        for chunk, emissions in zip(chunks, self._transducer.decode(encoded), strict=True):
            words = words_of(list(self._timed(chunk, emissions)))
            yield from segments_of((word for word in words if word[0].start in chunk.kept), self._request.word_times)

    def _timed(self, chunk: Chunk, emissions: Sequence[Emission]) -> Iterator[Token]:
        """Tokens at one position share the time until the next."""
        stride, labels = self._settings.stride, self._settings.labels
        for position, group in groupby(emissions, lambda each: each.position):
            own, start = list(group), chunk.start + position * stride
            length = min(max(1, own[-1].duration) * stride, len(chunk.samples) - position * stride)
            for index, each in enumerate(own):
                begin, end = (start + length * share // len(own) for share in (index, index + 1))
                yield Token(labels[each.token], begin, end, each.logprob)
