"""Decides what comes of each hearing: settled words, a notice, or speech to hear again.

Every stretch of detected speech in a piece ends up in one of the three. Since retries are limited, it ends as words or
as a notice at last.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from stt_workflows.cutting.chunk import Chunk
from stt_workflows.cutting.span import Span
from stt_workflows.cutting.speech_detector import MAYBE_SPEECH
from stt_workflows.hearing.hearing import Hearing
from stt_workflows.hearing.speech_model import SpeechModel
from stt_workflows.hearing.words import HeardWord, confidence_of, sentences_of, span_of, text_of
from stt_workflows.review import retries
from stt_workflows.review.drift import may_have_drifted, with_gaps_joined_to_sentences, with_language_checked
from stt_workflows.review.echoes import echoes_prompt, without_neighbours_words
from stt_workflows.review.gaps import Gap, find_gaps, span_to_hear
from stt_workflows.review.hallucinations import is_hallucination
from stt_workflows.review.loops import fault_of, without_unspoken_repeats
from stt_workflows.review.piece import Outcome, Piece, Retry
from stt_workflows.transcript.notices import Notice


class Review:
    def __init__(self, model: SpeechModel) -> None:
        self._model = model
        self._thresholds = model.thresholds
        self._checks_written_language = model.thresholds.checks_written_language and not model.detects_language

    def outcomes(self, piece: Piece, hearing: Hearing) -> list[Outcome]:
        """What takes the place of the piece, in the order of time."""
        hearing = without_neighbours_words(hearing, piece)
        if not self._model.is_reviewed:
            return self._as_heard(piece, hearing)
        notices = list(hearing.notices)
        if piece.earlier_hearing:
            hearing, leaks = self._better_hearing(piece, hearing, piece.earlier_hearing)
            notices += leaks
            piece = replace(piece, request=hearing.request, earlier_hearing=None)
        return [*notices, *self._retry_or_settle(piece, hearing)]

    def _as_heard(self, piece: Piece, hearing: Hearing) -> list[Outcome]:
        """The words stay as they are. The reader is still told of a loop, another language, or no words."""
        chunk = piece.chunk
        if not hearing.words:
            return [*hearing.notices, _notice(self._kind_of_loss(chunk.speech_s()), chunk, chunk.span)]
        fault = fault_of(hearing, chunk, self._thresholds)
        words = [replace(word, flag=fault) for word in hearing.words]
        if self._checks_written_language:
            sentences = [with_language_checked(each, hearing, self._thresholds) for each in sentences_of(words)]
            words = [word for sentence in sentences for word in sentence]
        return [*hearing.notices, *_in_recording(words, chunk)]

    def _better_hearing(self, piece: Piece, new: Hearing, earlier: Hearing) -> tuple[Hearing, list[Notice]]:
        """The one that stays, and a notice if the other is dropped because it repeats the prompt."""
        if not retries.is_improvement(piece, new, earlier, self._thresholds):
            return earlier, []
        was_heard_without_prompt = piece.retries[-1] is Retry.WITHOUT_PROMPT
        if was_heard_without_prompt and echoes_prompt(earlier.text, earlier.request.prompt or "", self._thresholds):
            return new, [_notice("prompt_leak", piece.chunk, piece.chunk.span, earlier.text)]
        return new, []

    def _retry_or_settle(self, piece: Piece, hearing: Hearing) -> Sequence[Outcome]:
        """The first rule that applies decides."""
        thresholds = self._thresholds
        chunk = piece.chunk
        fault = fault_of(hearing, chunk, thresholds)

        retry = retries.retry_without_context(piece, hearing, fault, thresholds)
        if retry:
            return [retry]

        confidence = hearing.confidence
        if fault and confidence is not None:
            confidence = thresholds.confidence_of_a_loop
        if is_hallucination(confidence, chunk, self._model):
            return [self._given_up("invented", piece, hearing)]

        if piece.is_short_gap and (fault or hearing.is_less_sure_than(self._least_confidence_in_gap(chunk))):
            return [self._given_up("untranscribed", piece, hearing)]

        retry = (
            retries.retry_over_noise(piece, hearing, thresholds)
            or retries.retry_in_another_language(piece, hearing, thresholds)
            or retries.retry_if_unsure(piece, hearing, fault, self._model)
            or retries.retry_without_prompt(piece, hearing, fault, thresholds)
        )
        if retry:
            return [retry]

        halves = retries.retry_in_halves(piece, hearing, fault, thresholds)
        return halves or with_gaps_joined_to_sentences(self._words_and_gaps(piece, hearing, fault), chunk)

    def _words_and_gaps(self, piece: Piece, hearing: Hearing, fault: str | None) -> Iterator[Outcome]:
        """The words stay. Speech between them that has none is heard again, or gets a notice."""
        flag = fault or self._doubt_about(piece, hearing)
        words = without_unspoken_repeats(hearing.words, self._thresholds)
        words = [replace(word, flag=flag or word.flag) for word in words]
        hearing = replace(hearing, words=words)

        is_translated = bool(words) and hearing.request.is_translation
        gaps = [] if is_translated else list(find_gaps(words, piece.chunk, self._thresholds))
        if not words and not gaps:
            yield from self._passed_over(piece.chunk)
            return

        may_retry = hearing.has_usable_word_times and not fault and self._may_cut_out_gaps(piece, hearing)
        words_done = 0
        for gap in gaps:
            yield from self._settled_words(piece, hearing, words[words_done : gap.words_before])
            words_done = gap.words_before
            if gap.is_worth_hearing and may_retry:
                yield self._piece_for_gap(piece, gap, words)
            else:
                yield _notice(self._kind_of_loss(gap.speech_s), piece.chunk, gap.speech)
        yield from self._settled_words(piece, hearing, words[words_done:])

    def _least_confidence_in_gap(self, chunk: Chunk) -> float:
        if chunk.speech_s() < self._thresholds.gap_speech_s:
            return self._thresholds.lone_word_confidence
        return self._thresholds.doubtful_confidence

    def _may_cut_out_gaps(self, piece: Piece, hearing: Hearing) -> bool:
        if piece.is_short_gap:
            return False  # what is left of it is too little to make a word of
        if not hearing.words:
            return piece.cuts == 0  # in a piece that was cut out already, the gap would be the same audio again
        return piece.cuts < self._thresholds.most_cuts

    def _piece_for_gap(self, piece: Piece, gap: Gap, words: Sequence[HeardWord]) -> Piece:
        before = words[: gap.words_before]
        after = words[gap.words_before :]
        part = piece.part(
            span_to_hear(gap.speech, before, after, piece.chunk, self._thresholds),
            word_before=before[-1].text if before else piece.word_before,
            word_after=after[0].text if after else piece.word_after,
        )
        part = replace(part, request=replace(part.request, prompt=None))
        if words and gap.speech_s < self._thresholds.long_gap_speech_s:
            return replace(part, is_short_gap=True, careful_below=0)
        return part

    def _passed_over(self, chunk: Chunk) -> list[Notice]:
        """For a chunk without words, whose sound the detector was never sure of either."""
        if chunk.speech_s(above=MAYBE_SPEECH) < self._thresholds.shortest_passed_over_s:
            return []
        return [_notice("not_speech", chunk, chunk.span)]

    def _settled_words(self, piece: Piece, hearing: Hearing, words: Sequence[HeardWord]) -> Iterator[Outcome]:
        if not self._checks_written_language:
            yield from _in_recording(words, piece.chunk)
            return
        for sentence in sentences_of(words):
            retry = self._retry_sentence_alone(piece, hearing, sentence)
            if retry:
                yield retry
            else:
                yield from _in_recording(with_language_checked(sentence, hearing, self._thresholds), piece.chunk)

    def _retry_sentence_alone(self, piece: Piece, hearing: Hearing, sentence: Sequence[HeardWord]) -> Piece | None:
        """A sentence that has drifted into its neighbour's language often comes right without that neighbour."""
        thresholds = self._thresholds
        if Retry.SENTENCE_ALONE in piece.retries or piece.cuts >= thresholds.most_cuts:
            return None
        if not hearing.has_usable_word_times or not may_have_drifted(sentence, piece.request.language, thresholds):
            return None
        first = hearing.words.index(sentence[0])
        before = hearing.words[:first]
        after = hearing.words[first + len(sentence) :]
        was_alone = not before and not after and not piece.has_context
        if was_alone and not self._model.has_careful_search(piece.request):
            return None
        span = span_to_hear(span_of(sentence), before, after, piece.chunk, thresholds)
        if span.duration_s < thresholds.word_speech_s:
            return None
        part = piece.part(span)
        earlier = Hearing(part.request, sentence, confidence_of(sentence))
        request = replace(part.request, effort="careful")
        return part.again(Retry.SENTENCE_ALONE, request=request, earlier_hearing=earlier)

    def _doubt_about(self, piece: Piece, hearing: Hearing) -> str | None:
        """The flag for text that is kept, though it may well be wrong."""
        thresholds = self._thresholds
        if hearing.is_less_sure_than(thresholds.low_confidence):
            return "low_confidence"
        guess = piece.language_guess
        is_guessed = guess is not None and guess.probability < thresholds.sure_language_probability
        if is_guessed and hearing.is_less_sure_than(thresholds.trusted_confidence):
            return "unsure_language"
        return None

    def _given_up(self, kind: str, piece: Piece, hearing: Hearing) -> Notice:
        """A notice for the whole piece, which holds the text that is dropped."""
        chunk = piece.chunk
        text = text_of(without_unspoken_repeats(hearing.words, self._thresholds))
        if piece.cuts > 0 and self._kind_of_loss(chunk.speech_s()) == "brief_sound":
            kind = "brief_sound"  # a moment that we cut out ourselves is no cause for a warning
        return _notice(kind, chunk, chunk.span, text)

    def _kind_of_loss(self, speech_s: float) -> str:
        return "untranscribed" if speech_s >= self._thresholds.gap_speech_s else "brief_sound"


def _notice(kind: str, chunk: Chunk, span: Span, detail: str = "") -> Notice:
    true_span = chunk.in_recording(span)
    return Notice(true_span.start, true_span.end, kind, detail)


def _in_recording(words: Sequence[HeardWord], chunk: Chunk) -> Iterator[HeardWord]:
    """With their true times. No word reaches beyond its chunk, or across a pause that was left out."""
    for word in words:
        span = word.span.clipped_to(chunk.unbroken_around(word.span.middle))
        yield replace(word, span=chunk.in_recording(span))
