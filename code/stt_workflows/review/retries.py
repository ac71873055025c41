"""The reasons to hear a whole piece again, and which of two hearings then stays."""

from dataclasses import replace

from stt_workflows.cutting.span import Span
from stt_workflows.hearing.hearing import Hearing
from stt_workflows.hearing.speech_model import SpeechModel
from stt_workflows.hearing.thresholds import Thresholds
from stt_workflows.review.common_words import is_other_than
from stt_workflows.review.echoes import echoes_context, echoes_prompt, is_same_speech
from stt_workflows.review.gaps import seems_sparse
from stt_workflows.review.hallucinations import has_little_clear_speech
from stt_workflows.review.loops import fault_of, without_unspoken_repeats
from stt_workflows.review.piece import Piece, Retry


def retry_without_context(piece: Piece, hearing: Hearing, fault: str | None, thresholds: Thresholds) -> Piece | None:
    """Context helps with short replies, but a model may lose its place in it."""
    if not piece.has_context:
        return None
    has_failed = not hearing.words or fault or hearing.is_less_sure_than(thresholds.low_confidence)
    has_failed_on_speech = has_failed and not has_little_clear_speech(piece.chunk, thresholds)
    may_hold_context = echoes_context(hearing, thresholds) or not all(word.is_timed for word in hearing.words)
    if not has_failed_on_speech and not may_hold_context:
        return None
    request = replace(piece.request, context_tokens=())
    return piece.again(Retry.WITHOUT_CONTEXT, request=request, altered_audio=None, word_before="")


def retry_over_noise(piece: Piece, hearing: Hearing, thresholds: Thresholds) -> Piece | None:
    """Parakeet writes nothing for one in ten short clips that end in near silence. Faint noise mends most of those."""
    if hearing.words or piece.cuts > 0 or Retry.OVER_NOISE in piece.retries:
        return None
    if has_little_clear_speech(piece.chunk, thresholds):
        return None
    return piece.again(Retry.OVER_NOISE, altered_audio=piece.chunk.over_noise(thresholds.noise_below_speech_db))


def retry_in_another_language(piece: Piece, hearing: Hearing, thresholds: Thresholds) -> Piece | None:
    """A few seconds of accented speech are often taken for another language. The text is then less sure."""
    guess = piece.language_guess
    if guess is None or Retry.IN_ANOTHER_LANGUAGE in piece.retries or hearing.confidence is None:
        return None
    if guess.probability >= thresholds.sure_language_probability:
        return None
    request = replace(piece.request, language=guess.runner_up)
    return piece.again(Retry.IN_ANOTHER_LANGUAGE, request=request, earlier_hearing=hearing)


def retry_if_unsure(piece: Piece, hearing: Hearing, fault: str | None, model: SpeechModel) -> Piece | None:
    was_careful = piece.request.effort == "careful" or Retry.CAREFULLY in piece.retries
    if fault or was_careful or not hearing.is_less_sure_than(piece.careful_below):
        return None
    if not model.has_careful_search(piece.request):
        return None
    return piece.again(Retry.CAREFULLY, request=replace(piece.request, effort="careful"), earlier_hearing=hearing)


def retry_without_prompt(piece: Piece, hearing: Hearing, fault: str | None, thresholds: Thresholds) -> Piece | None:
    """A prompt may make a model loop, fall silent, or write out the prompt in place of the speech."""
    prompt = piece.request.prompt
    if not prompt or Retry.WITHOUT_PROMPT in piece.retries:
        return None
    if hearing.words and not fault and not echoes_prompt(hearing.text, prompt, thresholds):
        return None
    request = replace(piece.request, prompt=None, effort="usual")
    return piece.again(Retry.WITHOUT_PROMPT, request=request, earlier_hearing=hearing)


def retry_in_halves(piece: Piece, hearing: Hearing, fault: str | None, thresholds: Thresholds) -> list[Piece]:
    """Less audio at once ends most loops, and brings back skipped speech where nothing tells its place."""
    chunk = piece.chunk
    whole = chunk.span
    if piece.cuts >= thresholds.most_cuts or whole.duration_s < thresholds.shortest_to_halve_s:
        return []
    is_empty_again = not hearing.words and piece.cuts > 0 and chunk.speech_s() >= thresholds.long_gap_speech_s
    if not (fault or is_empty_again or seems_sparse(hearing, chunk, thresholds)):
        return []
    shortest_half_s = thresholds.shortest_half_share * whole.duration_s
    cut = chunk.best_cut(whole.start + shortest_half_s, whole.end - shortest_half_s)
    return [
        piece.part(Span(whole.start, cut), word_before=piece.word_before),
        piece.part(Span(cut, whole.end), word_after=piece.word_after),
    ]


def is_improvement(piece: Piece, new: Hearing, earlier: Hearing, thresholds: Thresholds) -> bool:
    """Whether the hearing of the piece's last retry should replace the earlier one."""
    retry = piece.retries[-1]
    if retry is Retry.WITHOUT_PROMPT:
        return not is_same_speech(earlier.text, new.text, thresholds)
    if _went_astray(new, piece, thresholds) and not _went_astray(earlier, piece, thresholds):
        return False
    if retry is Retry.CAREFULLY:
        may_have_ended_early = len(new.text) < thresholds.least_length_kept * len(earlier.text)
        return not may_have_ended_early or earlier.is_less_sure_than(thresholds.doubtful_confidence)
    if new.confidence is None or earlier.confidence is None:
        return False
    if retry is Retry.IN_ANOTHER_LANGUAGE:
        assert piece.language_guess is not None
        odds = piece.language_guess.runner_up_probability / piece.language_guess.probability
        return bool(new.confidence * odds**thresholds.language_weight > earlier.confidence)
    assert retry is Retry.SENTENCE_ALONE
    asked = piece.request.language
    is_back_in_language = asked is not None and not is_other_than(new.text, asked)
    if is_back_in_language and earlier.is_less_sure_than(thresholds.drifted_confidence):
        return True
    return new.confidence > earlier.confidence


def _went_astray(hearing: Hearing, piece: Piece, thresholds: Thresholds) -> bool:
    has_unspoken_repeats = len(without_unspoken_repeats(hearing.words, thresholds)) < len(hearing.words)
    return has_unspoken_repeats or fault_of(hearing, piece.chunk, thresholds) is not None
