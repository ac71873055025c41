"""Has a model hear some chunks, and records what it heard in each."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from stt_workflows.cutting.chunk import Chunk
from stt_workflows.hearing.request import Request
from stt_workflows.hearing.speech_model import BatchDecoder, Found, SpeechModel
from stt_workflows.hearing.words import HeardWord, confidence_of, text_of, words_of
from stt_workflows.transcript.notices import Notice
from stt_workflows.transcript.records import Segment


@dataclass(frozen=True)
class Hearing:
    """What a model made of one chunk, at one try."""

    request: Request
    words: Sequence[HeardWord]
    confidence: float | None
    """None where the model gives no probabilities, or no words."""
    notices: Sequence[Notice] = ()
    """Any that the family itself gave."""

    @property
    def text(self) -> str:
        return text_of(self.words)

    @property
    def has_usable_word_times(self) -> bool:
        """Whether the words' times tell which speech they stand for. A translation has another order of words."""
        return all(word.is_timed for word in self.words) and not self.request.is_translation

    def is_less_sure_than(self, confidence: float) -> bool:
        return self.confidence is not None and self.confidence < confidence

    def with_only(self, words: Sequence[HeardWord]) -> "Hearing":
        if len(words) == len(self.words):
            return self
        return replace(self, words=words, confidence=confidence_of(words))


def hear(model: SpeechModel, chunks: Sequence[Chunk], request: Request) -> list[Hearing]:
    """One hearing for each chunk. The review needs word times, so they are asked for even if the user wants none."""
    found_by_chunk = _decoded(model, chunks, replace(request, word_times=True))
    return [_hearing(list(found), chunk, request) for found, chunk in zip(found_by_chunk, chunks, strict=True)]


def _decoded(model: SpeechModel, chunks: Sequence[Chunk], request: Request) -> Iterator[Iterable[Found]]:
    for index, chunk in enumerate(chunks):
        decoder = model.decoder(request)  # one that has finished is not fed again
        if isinstance(decoder, BatchDecoder):
            yield from decoder.feed_each(chunks[index:])
            return
        yield [*decoder.feed([chunk]), *decoder.finish()]


def _hearing(found: Sequence[Found], chunk: Chunk, request: Request) -> Hearing:
    segments = [each for each in found if isinstance(each, Segment)]
    notices = [each for each in found if isinstance(each, Notice)]
    words = [word for segment in segments for word in words_of(segment, chunk, request)]
    # A segment's own confidence may count more than its words, such as the token that ends the text.
    stated = [word.segment_confidence for word in words if word.segment_confidence is not None]
    confidence = sum(stated) / len(stated) if stated else confidence_of(words)
    return Hearing(request, words, confidence, notices)
