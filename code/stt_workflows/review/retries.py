"""The reasons to hear a whole piece again, and which of two hearings then stays."""

from dataclasses import replace

from stt_workflows.cutting.span import Span
from stt_workflows.hearing.hearing import Hearing
from stt_workflows.hearing.speech_model import SpeechModel
from stt_workflows.hearing.thresholds import Thresholds
from stt_workflows.review.common_words import is_other_than
from stt_workflows.review.echoes import echoes_context, echoes_prompt, is_same_speech
from stt_workflows.review.gaps import seems_sparse
from stt_workflows.review.hallucinations import is_faint
from stt_workflows.review.piece import Piece, Retry

_LANGUAGE_WEIGHT = 0.25  # how much the model's probability of a language counts, beside the confidence of its text
_LEAST_LENGTH_KEPT = 0.6  # a beam search may find that ending early costs it least


def retry_without_context(piece: Piece, hearing: Hearing, fault: str | None, thresholds: Thresholds) -> Piece | None:
    """Context helps with short replies, but a model may lose its place in it."""
    if not piece.context:
        return None
    has_failed = not hearing.words or fault or hearing.is_less_sure_than(thresholds.guessed_confidence)
    is_worth_it = has_failed and not is_faint(piece.chunk, thresholds)
    if not is_worth_it and not echoes_context(hearing, thresholds):
        return None
    request = replace(piece.request, context_tokens=())
    return piece.again(Retry.WITHOUT_CONTEXT, request=request, context=(), word_before="")


def retry_over_noise(piece: Piece, hearing: Hearing, thresholds: Thresholds) -> Piece | None:
    """Parakeet writes nothing for one in ten short clips that end in near silence. Faint noise mends most of those."""
    if hearing.words or piece.cuts > 0 or Retry.OVER_NOISE in piece.retries or is_faint(piece.chunk, thresholds):
        return None
    return piece.again(Retry.OVER_NOISE, noise_below_db=thresholds.noise_below_speech_db)


def retry_in_another_language(piece: Piece, hearing: Hearing, thresholds: Thresholds) -> Piece | None:
    """A few seconds of accented speech are often taken for another language. The text is then less sure."""
    guess = piece.language_guess
    if guess is None or Retry.IN_ANOTHER_LANGUAGE in piece.retries or hearing.confidence is None:
        return None
    if guess.probability >= thresholds.sure_language_probability:
        return None
    request = replace(piece.request, language=guess.runner_up)
    return piece.again(Retry.IN_ANOTHER_LANGUAGE, request=request, rival=hearing)


def retry_if_unsure(piece: Piece, hearing: Hearing, fault: str | None, model: SpeechModel) -> Piece | None:
    was_careful = piece.request.effort == "careful" or Retry.CAREFULLY in piece.retries
    if fault or was_careful or not hearing.is_less_sure_than(piece.careful_below):
        return None
    if not model.has_careful_search(piece.request):
        return None
    return piece.again(Retry.CAREFULLY, request=replace(piece.request, effort="careful"), rival=hearing)


def retry_without_prompt(piece: Piece, hearing: Hearing, fault: str | None, thresholds: Thresholds) -> Piece | None:
    """A model may write out its prompt in place of the speech."""
    prompt = piece.request.prompt
    if not prompt or Retry.WITHOUT_PROMPT in piece.retries:
        return None
    if not fault and not echoes_prompt(hearing.text, prompt, thresholds):
        return None
    request = replace(piece.request, prompt=None, effort="usual")
    return piece.again(Retry.WITHOUT_PROMPT, request=request, rival=hearing)


def retry_in_halves(piece: Piece, hearing: Hearing, fault: str | None, thresholds: Thresholds) -> list[Piece]:
    """Less audio at once ends most loops, and brings back skipped speech where nothing tells its place."""
    chunk = piece.chunk
    if piece.cuts >= thresholds.most_cuts or chunk.span.duration_s < thresholds.shortest_to_halve_s:
        return []
    is_empty_again = not hearing.words and piece.cuts > 0 and chunk.speech_s() >= thresholds.long_gap_speech_s
    if not (fault or is_empty_again or seems_sparse(hearing, chunk, thresholds)):
        return []
    middle_part = chunk.span.widened(-0.3 * chunk.span.duration_s)
    cut = chunk.best_cut(middle_part.start, middle_part.end)
    first_half = chunk.part(Span(chunk.span.start, cut))
    second_half = chunk.part(Span(cut, chunk.span.end))
    return [piece.part(first_half), piece.part(second_half)]


def beats_rival(piece: Piece, hearing: Hearing, rival: Hearing, thresholds: Thresholds) -> bool:
    """Whether the hearing of a retry should replace the earlier one."""
    retry = piece.retries[-1]
    if retry is Retry.WITHOUT_PROMPT:
        return not is_same_speech(rival.text, hearing.text, thresholds)
    if retry is Retry.CAREFULLY:
        return len(hearing.text) >= _LEAST_LENGTH_KEPT * len(rival.text)
    if hearing.confidence is None or rival.confidence is None:
        return False
    if retry is Retry.IN_ANOTHER_LANGUAGE:
        assert piece.language_guess is not None
        odds = piece.language_guess.runner_up_probability / piece.language_guess.probability
        return bool(hearing.confidence * odds**_LANGUAGE_WEIGHT > rival.confidence)
    asked = piece.request.language
    is_back_in_language = asked is not None and not is_other_than(hearing.text, asked)
    if is_back_in_language and rival.is_less_sure_than(thresholds.drifted_confidence):
        return True
    return hearing.confidence > rival.confidence
