"""What reads live utterances. This one serves any recogniser; a family may have a quicker one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from stt_workflows.data.chunk import Chunk
from stt_workflows.data.notices import Notice
from stt_workflows.data.samples import RATE
from stt_workflows.errors import InputError
from stt_workflows.runtime.request import Request
from stt_workflows.runtime.transcript import ScoredToken, Segment

if TYPE_CHECKING:
    from stt_workflows.runtime.recogniser import Decoded, Recogniser

_MOST_WITH_CONTEXT = 4 * RATE
# Unsure text over even sound needs some clear speech. A final caption needs less, or faint replies would be lost.
_SURE, _CLEAR_WORDS_S, _CLEAR_SHARE = 0.75, 0.4, 0.1
_LONGEST_BREAK = 10 * RATE  # after a longer one, what was said before is no help


@dataclass(frozen=True)
class Reading:
    """What was made of one utterance, or of as much as has been said of it."""

    chunk: Chunk
    segments: Sequence[Segment] = ()
    notices: Sequence[Notice] = ()

    @classmethod
    def of(cls, chunk: Chunk, decoded: Iterable["Decoded"]) -> "Reading":
        found = list(decoded)
        segments = [each for each in found if isinstance(each, Segment)]
        return cls(chunk, segments, [each for each in found if isinstance(each, Notice)])

    @property
    def tokens(self) -> list[ScoredToken]:
        return [token for segment in self.segments for token in segment.tokens]

    def given_up(self, kind: str) -> "Reading":
        """With a notice of that kind in place of any text."""
        speech, text = self.chunk.speech, " ".join(each.text for each in self.segments)
        return Reading(self.chunk, (), [Notice(speech.start / RATE, speech.stop / RATE, kind, text)])


class LiveDecoder:
    """A short utterance is heard after those before it, since a word or two alone are easily mistaken."""

    def __init__(self, recogniser: "Recogniser", request: Request) -> None:
        self._recogniser, self.request = recogniser, request
        self._said: list[Reading] = []
        try:
            self._timed: Request | None = recogniser.checked(replace(request, word_times=True))
        except InputError:  # nothing would tell the new words from the old
            self._timed = None

    def read(self, chunk: Chunk, may_be_final: bool) -> Reading:
        """It is called again and again as the utterance grows."""
        reading = self._in_context(chunk)
        confidence = max((each.confidence or 1 for each in reading.segments), default=1)
        least_s = _CLEAR_SHARE * len(chunk.speech) / RATE if may_be_final else _CLEAR_WORDS_S
        if confidence < _SURE and chunk.clear_speech_s() < least_s and chunk.is_even():
            return reading.given_up("invented")
        return reading

    def _in_context(self, chunk: Chunk) -> Reading:
        context = [each.chunk for each in self.context(chunk)] if self._timed else []
        if not context or not self._timed:
            return Reading.of(chunk, self._decoded(chunk, self.request))
        joined = Chunk.joining([*context, chunk], chunk.start - sum(len(each.samples) for each in context))
        heard = Reading.of(chunk, self._decoded(joined, self._timed))
        segments = filter(None, (self._from(chunk.start / RATE, each) for each in heard.segments))
        return Reading(chunk, list(segments), [each for each in heard.notices if each.end > chunk.start / RATE])

    def settle(self, reading: Reading) -> None:
        """That reading is final."""
        if reading.segments:
            self._said = [*self.context(reading.chunk, self._recogniser.window), reading]

    def forget(self) -> None:
        """The next utterance is heard alone."""
        self._said = []

    def context(self, chunk: Chunk, most: int | None = None) -> list[Reading]:
        """The last utterances that fit before this one, in `most` samples with it."""
        room, later = min(most or _MOST_WITH_CONTEXT, self._recogniser.window) - len(chunk.samples), chunk
        fitting: list[Reading] = []
        for each in reversed(self._said):
            if (room := room - len(each.chunk.samples)) < 0 or later.start - each.chunk.kept.stop > _LONGEST_BREAK:
                break
            fitting.insert(0, each)
            later = each.chunk
        return fitting

    def _decoded(self, chunk: Chunk, request: Request) -> list["Decoded"]:
        decoder = self._recogniser.decoder(request)
        return [*decoder.feed([chunk]), *decoder.finish()]

    def _from(self, start_s: float, segment: Segment) -> Segment | None:
        words = tuple(word for word in segment.words if word.start + word.end > 2 * start_s)
        if not words or len(words) == len(segment.words):
            return segment if words else None
        text = self.request.separator(segment.language).join(word.text for word in words)
        openings = [index for index, token in enumerate(segment.tokens) if token.utf8[:1] == (ord(" "),)]
        tokens = segment.tokens[openings[-len(words)] :] if len(openings) == len(segment.words) else ()
        return replace(segment, start=words[0].start, text=text, words=words, tokens=tokens)
