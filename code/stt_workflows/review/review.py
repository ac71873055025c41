"""Decides what comes of each hearing: settled words, a notice, or speech to hear again.

Every stretch of detected speech in a piece ends up in one of the three. Since retries are limited, it ends as words or
as a notice at last.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from stt_workflows.cutting.chunk import Chunk
from stt_workflows.cutting.span import Span
from stt_workflows.hearing.hearing import Hearing
from stt_workflows.hearing.speech_model import SpeechModel
from stt_workflows.hearing.words import HeardWord, confidence_of, sentences_of, span_of, text_of
from stt_workflows.review import retries
from stt_workflows.review.drift import may_have_drifted, with_language_checked
from stt_workflows.review.echoes import without_neighbours_words
from stt_workflows.review.gaps import Gap, audio_of_gap, find_gaps
from stt_workflows.review.hallucinations import is_hallucination
from stt_workflows.review.loops import is_loop, without_unspoken_repeats
from stt_workflows.review.piece import Outcome, Piece, Retry
from stt_workflows.transcript.notices import Notice

_FAULTS = ("loop", "token_limit")  # the flags with which a family says that its search did not end by itself


class Review:
    def __init__(self, model: SpeechModel) -> None:
        self._model = model
        self._thresholds = model.thresholds

    def outcomes(self, piece: Piece, hearing: Hearing) -> list[Outcome]:
        """What takes the place of the piece, in the order of time."""
        hearing = without_neighbours_words(hearing, piece)
        notices = list(hearing.notices)
        rival = piece.rival
        if rival and not retries.beats_rival(piece, hearing, rival, self._thresholds):
            hearing = rival
        elif rival and piece.retries[-1] is Retry.WITHOUT_PROMPT:
            notices.append(_notice("prompt_leak", piece.chunk, piece.chunk.span, rival.text))
        if rival:
            piece = replace(piece, request=hearing.request, rival=None)
        return [*notices, *self._retry_or_settle(piece, hearing)]

    def fault_of(self, piece: Piece, hearing: Hearing) -> str | None:
        """ "loop" or "token_limit", for text that cannot be what was said."""
        if is_loop(hearing, piece.chunk, self._thresholds):
            return "loop"
        return next((word.flag for word in hearing.words if word.flag in _FAULTS), None)

    def _retry_or_settle(self, piece: Piece, hearing: Hearing) -> Sequence[Outcome]:
        """The first rule that applies decides."""
        thresholds = self._thresholds
        chunk = piece.chunk
        fault = self.fault_of(piece, hearing)

        retry = retries.retry_without_context(piece, hearing, fault, thresholds)
        if retry:
            return [retry]

        confidence = thresholds.confidence_of_a_loop if fault and hearing.confidence else hearing.confidence
        if is_hallucination(confidence, chunk, self._model):
            return [self._given_up("invented", piece, hearing)]

        is_too_unsure = fault or hearing.is_less_sure_than(piece.least_confidence)
        if piece.least_confidence and is_too_unsure:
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
        return halves or list(self._words_and_gaps(piece, hearing, fault))

    def _words_and_gaps(self, piece: Piece, hearing: Hearing, fault: str | None) -> Iterator[Outcome]:
        """The words stay. Speech between them that has none is heard again, or gets a notice."""
        flag = fault or self._doubt_about(piece, hearing)
        words = without_unspoken_repeats(hearing.words, self._thresholds)
        words = [replace(word, flag=flag or word.flag) for word in words]
        hearing = replace(hearing, words=words)
        # A part of a part that gives no word has had every try that could help.
        is_spent = piece.cuts >= (self._thresholds.most_cuts if words else 1)
        may_retry = hearing.follows_the_audio and not fault and not is_spent
        is_translated = bool(words) and hearing.request.is_translation
        gaps = [] if is_translated else find_gaps(words, piece.chunk, self._thresholds)
        done = 0
        for gap in gaps:
            yield from self._settled_words(piece, hearing, words[done : gap.words_before])
            done = gap.words_before
            if gap.is_worth_hearing and may_retry:
                yield self._piece_for_gap(piece, gap, words)
            else:
                yield _notice(self._kind_of_loss(gap.speech_s), piece.chunk, gap.speech)
        yield from self._settled_words(piece, hearing, words[done:])

    def _piece_for_gap(self, piece: Piece, gap: Gap, words: Sequence[HeardWord]) -> Piece:
        thresholds = self._thresholds
        part = piece.part(audio_of_gap(gap, words, piece.chunk, thresholds))
        part = replace(
            part,
            request=replace(part.request, prompt=None),
            word_before=words[gap.words_before - 1].text if gap.words_before > 0 else piece.word_before,
            word_after=words[gap.words_before].text if gap.words_before < len(words) else piece.word_after,
        )
        if words and gap.speech_s < thresholds.long_gap_speech_s:
            return replace(part, least_confidence=thresholds.short_gap_confidence, careful_below=0)
        return part

    def _settled_words(self, piece: Piece, hearing: Hearing, words: Sequence[HeardWord]) -> Iterator[Outcome]:
        if self._model.detects_language:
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
        if Retry.SENTENCE_ALONE in piece.retries or piece.cuts >= self._thresholds.most_cuts:
            return None
        if not hearing.follows_the_audio or not may_have_drifted(sentence, piece.request.language, self._thresholds):
            return None
        first = hearing.words.index(sentence[0])
        others = [*hearing.words[:first], *hearing.words[first + len(sentence) :]]
        if not others and not piece.context and not self._model.has_careful_search(piece.request):
            return None
        as_gap = Gap(first, span_of(sentence), span_of(sentence).duration_s, is_worth_hearing=True)
        part = piece.part(audio_of_gap(as_gap, others, piece.chunk, self._thresholds))
        rival = Hearing(part.request, sentence, confidence_of(sentence))
        return part.again(Retry.SENTENCE_ALONE, request=replace(part.request, effort="careful"), rival=rival)

    def _doubt_about(self, piece: Piece, hearing: Hearing) -> str | None:
        """The flag for text that is kept, though it may well be wrong."""
        thresholds = self._thresholds
        if hearing.is_less_sure_than(thresholds.guessed_confidence):
            return "low_confidence"
        guess = piece.language_guess
        is_guessed = guess is not None and guess.probability < thresholds.sure_language_probability
        if is_guessed and hearing.is_less_sure_than(thresholds.unsure_confidence):
            return "unsure_language"
        return None

    def _given_up(self, kind: str, piece: Piece, hearing: Hearing) -> Notice:
        """A notice for the whole piece, which holds the text that is dropped."""
        chunk = piece.chunk
        text = text_of(without_unspoken_repeats(hearing.words, self._thresholds))
        if piece.cuts > 0 and self._kind_of_loss(chunk.speech_s()) == "brief_sound":
            kind = "brief_sound"  # the model wrote nothing here at first, and only our retry has drawn text from it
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
