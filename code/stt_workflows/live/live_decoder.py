"""Reads live utterances. Each is heard after those before it, since a word or two alone are easily mistaken."""

import copy
import math
import statistics
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace

from stt_workflows.audio.samples import RATE
from stt_workflows.cutting.chunk import Chunk
from stt_workflows.hearing.hearing import Hearing, hear
from stt_workflows.hearing.request import Request
from stt_workflows.hearing.speech_model import SpeechModel
from stt_workflows.hearing.words import HeardWord
from stt_workflows.review.echoes import without_neighbours_words
from stt_workflows.review.hallucinations import is_hallucination
from stt_workflows.review.loops import fault_of
from stt_workflows.review.piece import Piece
from stt_workflows.review.retries import retry_without_context
from stt_workflows.transcribing.language_tracker import tracker_for
from stt_workflows.transcribing.scheduler import Scheduler, Settled
from stt_workflows.transcript.notices import Notice
from stt_workflows.transcript.records import ScoredToken, Segment
from stt_workflows.transcript.text import text_units
from stt_workflows.writers.sentences import SentenceWriter

_LONGEST_BREAK = 10 * RATE  # after a longer one, what was said before is no help
_RECENT_UTTERANCES = 16
_LEAST_UTTERANCES_TO_JUDGE = 4
_SHORT_REPLY_S = 1.7  # a quarter of the utterances in a conversation are no longer
_BROKEN_OFF_MARKS = ".-\u2026\u3002"  # what models write where the audio breaks off


@dataclass(frozen=True)
class Reading:
    """What was made of one utterance, or of as much as has been said of it."""

    chunk: Chunk
    segments: Sequence[Segment] = ()
    notices: Sequence[Notice] = ()

    @property
    def tokens(self) -> list[ScoredToken]:
        return [token for segment in self.segments for token in segment.tokens]


class LiveDecoder:
    def __init__(self, model: SpeechModel, request: Request) -> None:
        self.request = request
        self._model = model
        self._languages = tracker_for(model, request)
        self._languages_after_last_reading = self._languages  # it counts only if that reading is settled
        self._earlier: list[Reading] = []
        self._recent_lengths_s: deque[float] = deque(maxlen=_RECENT_UTTERANCES)
        self._draft_tokens: tuple[int, ...] = ()

    def read(self, chunk: Chunk, may_be_final: bool) -> Reading:
        """It is called again and again as the utterance grows. The caller holds the model."""
        thresholds = self._model.thresholds
        if may_be_final:
            context_s = thresholds.context_s if self._is_monologue else thresholds.context_in_conversation_s
            settled = self._hear_in_full(self._piece(chunk, context_s))
        else:
            settled = self._hear_quickly(self._piece(chunk, thresholds.context_s))
        words = [item for item in settled if isinstance(item, HeardWord)]
        notices = [item for item in settled if isinstance(item, Notice)]
        writer = SentenceWriter(self.request)
        return Reading(chunk, [*writer.feed(words), *writer.finish()], notices)

    def settle(self, reading: Reading) -> None:
        """Takes that reading as final, and so as context for the next."""
        self._draft_tokens = ()
        if reading.segments:
            still_within_window = self._context(reading.chunk, longest_s=math.inf)
            self._earlier = [*still_within_window, reading]
            self._languages = self._languages_after_last_reading
            self._recent_lengths_s.append(len(reading.chunk.speech) / RATE)

    def forget_context(self) -> None:
        """The next utterance is heard alone."""
        self._earlier = []

    def _hear_in_full(self, piece: Piece) -> Sequence[Settled]:
        """Through the same scheduler and review as a piece of a file."""
        scheduler = Scheduler(self._model)
        scheduler.add([piece])
        settled = []
        while scheduler.has_work:
            settled += scheduler.step()
        return settled

    def _hear_quickly(self, piece: Piece) -> Sequence[Settled]:
        """For a provisional caption. Doubtful text is not heard again but left out, since more audio is coming."""
        thresholds = self._model.thresholds
        piece = replace(piece, request=replace(piece.request, effort="quick"))
        hearing = self._hear_once(piece)
        alone = retry_without_context(piece, hearing, None, thresholds)
        if alone:
            hearing = self._hear_once(alone)
        self._draft_tokens = tuple(token.id for word in hearing.words for token in word.tokens)
        if fault_of(hearing, piece.chunk, thresholds):
            return []
        hearing = _without_broken_end(hearing, thresholds.last_word_probability)
        if hearing.is_less_sure_than(thresholds.low_confidence):
            return []
        return [] if is_hallucination(hearing.confidence, piece.chunk, self._model) else hearing.words

    def _hear_once(self, piece: Piece) -> Hearing:
        (hearing,) = hear(self._model, [piece.audio], piece.request)
        return without_neighbours_words(hearing, piece)

    def _piece(self, chunk: Chunk, context_s: float) -> Piece:
        context = self._context(chunk, context_s)
        piece = Piece(
            chunk,
            replace(self.request, draft_tokens=self._draft_tokens),
            altered_audio=chunk.after([reading.chunk for reading in context]) if context else None,
            careful_below=self._model.thresholds.careful_confidence_in_conversation,
        )
        piece = self._with_language(piece)
        segments = [segment for reading in context for segment in reading.segments]
        is_same_language = not self._languages or all(each.language == piece.request.language for each in segments)
        if not segments or not is_same_language:
            return replace(piece, altered_audio=None)
        context_tokens = tuple(token.id for reading in context for token in reading.tokens)
        request = replace(piece.request, context_tokens=context_tokens)
        return replace(piece, request=request, word_before=text_units(segments[-1].text)[-1])

    def _with_language(self, piece: Piece) -> Piece:
        """It asks a copy of the tracker, since only a final reading may change what is known of the language."""
        if not self._languages:
            return piece
        tracker = copy.copy(self._languages)
        self._languages_after_last_reading = tracker
        if not tracker.has_begun:
            tracker.begin([piece.audio])
        language = tracker.parts(piece.audio)[-1].language
        return replace(piece, request=replace(piece.request, language=language))

    def _context(self, chunk: Chunk, longest_s: float) -> list[Reading]:
        """The last utterances that fit before this one, within that length in all."""
        if not self._model.gives_word_times:  # nothing would tell the new words from the old
            return []
        room = min(longest_s * RATE, self._model.window) - len(chunk.samples)
        context: list[Reading] = []
        next_start = chunk.start
        for reading in reversed(self._earlier):
            room -= len(reading.chunk.samples)
            if room < 0 or next_start - reading.chunk.kept.stop > _LONGEST_BREAK:
                break
            context.insert(0, reading)
            next_start = reading.chunk.start
        return context

    @property
    def _is_monologue(self) -> bool:
        """Whole sentences gain nothing from more context, which would only delay them."""
        if len(self._recent_lengths_s) < _LEAST_UTTERANCES_TO_JUDGE:
            return False
        lower_quartile_s = statistics.quantiles(self._recent_lengths_s, method="inclusive")[0]
        return lower_quartile_s > _SHORT_REPLY_S


def _without_broken_end(hearing: Hearing, least_probability: float) -> Hearing:
    """The audio stops in the middle of a word. What the model guesses there would soon be taken back."""
    words = list(hearing.words)
    if len(words) > 1:
        letter_tokens = [token for token in words[-1].tokens if bytes(token.utf8).strip(b" .,-!?")]
        if math.exp(sum(token.logprob for token in letter_tokens)) < least_probability:
            words.pop()
    if words:
        words[-1] = replace(words[-1], text=words[-1].text.rstrip(_BROKEN_OFF_MARKS))
    shown = [word for word in words if word.text.strip()]
    confidence = hearing.with_only(words).confidence
    return replace(hearing, words=shown, confidence=confidence)
