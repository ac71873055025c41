"""One recording through a transducer: its chunks to timed words, with a second try at speech that got none."""

from collections.abc import Callable, Generator, Iterator, Sequence
from itertools import groupby

from stt_families.parakeet.gaps import gaps_between, without_echoes
from stt_families.parakeet.keywords import KeywordSearch
from stt_families.parakeet.tdt import Emission, Floats, Transducer
from stt_families.phrases import Token, TokenWord, confidence_of, segments_of, words_of
from stt_workflows.plugin import RATE, Chunk, Decoder, Notice, Request, Samples, Segment

_RETRY_LEVELS = 2
_LEAST_CONFIDENCE = 0.75  # of a second try: where the model gave no text at first, there may be none to give
_SHORTEST_TO_HALVE = 4 * RATE
_SPEECH_FOR_A_NOTICE_S = 2


class TdtDecoder(Decoder):
    def __init__(
        self, encode: Callable[[Samples], Floats], transducer: Transducer, stride: int, request: Request
    ) -> None:
        self._encode, self._transducer, self._stride, self._word_times = encode, transducer, stride, request.word_times
        self._takes_keyword = KeywordSearch(request.keywords, transducer).take if request.keywords else None

    def feed(self, chunks: Sequence[Chunk]) -> Iterator[Segment | Notice | None]:
        for chunk, words in zip(chunks, (yield from self._read(chunks)), strict=True):
            words = yield from self._completed(chunk, words, _RETRY_LEVELS)
            yield from segments_of(words, self._word_times)
            for gap in gaps_between(words, chunk):
                if gap.speech_s >= _SPEECH_FOR_A_NOTICE_S:
                    yield Notice(gap.audio.kept.start / RATE, gap.audio.kept.stop / RATE, "untranscribed")

    def _read(self, chunks: Sequence[Chunk]) -> Generator[None, None, list[list[TokenWord]]]:
        encoded = []
        for index, chunk in enumerate(chunks):
            if index:
                yield None
            encoded.append(self._encode(chunk.samples))
        emissions = self._transducer.decode(encoded, self._takes_keyword)
        return [list(words_of(list(self._timed(*pair)))) for pair in zip(chunks, emissions, strict=True)]

    def _completed(self, chunk: Chunk, words: list[TokenWord], levels: int) -> Generator[None, None, list[TokenWord]]:
        """With each gap read by itself. A chunk without any word would only give the same again, so it is halved."""
        complete = list(words)
        for gap in reversed(list(gaps_between(words, chunk)) if levels else []):
            found: list[TokenWord] = []
            parts = [gap.audio] if words else _halves(gap.audio)
            yield None
            for part, own in zip(parts, (yield from self._read(parts)), strict=True):
                if not own or confidence_of(own) >= _LEAST_CONFIDENCE:
                    found += yield from self._completed(part, own, levels - 1)
            complete[gap.after : gap.after] = without_echoes(found, gap, words)
        return complete

    def _timed(self, chunk: Chunk, emissions: Sequence[Emission]) -> Iterator[Token]:
        """Tokens at one position share the time until the next. Punctuation takes none."""
        end = chunk.start
        for position, group in groupby(emissions, lambda each: each.position):
            own, offset = list(group), position * self._stride
            length = min(max(1, own[-1].duration) * self._stride, len(chunk.samples) - offset)
            for index, each in enumerate(own):
                start = end
                if each.text.startswith(" ") or any(map(str.isalnum, each.text)) or end == chunk.start:
                    start, end = (chunk.start + offset + length * share // len(own) for share in (index, index + 1))
                yield Token(each.text, start, end, each.logprob, each.id)


def _halves(chunk: Chunk) -> list[Chunk]:
    if (length := len(chunk.samples)) < _SHORTEST_TO_HALVE:
        return []
    cut = chunk.best_cut(length // 4, length * 3 // 4)
    return [chunk.part(0, cut), chunk.part(cut, length)]
