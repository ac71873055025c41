"""Checks the language of each sentence, for a model that can neither be told the language nor report it.

Such a model may drift into another language, most often its neighbour's, and it writes nonsense for one that it does
not know.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from stt_workflows.cutting.chunk import Chunk
from stt_workflows.cutting.span import Span
from stt_workflows.hearing.hearing import Hearing
from stt_workflows.hearing.thresholds import Thresholds
from stt_workflows.hearing.words import HeardWord, confidence_of, span_of, text_of
from stt_workflows.review.common_words import has_words_of, is_other_than, written_language
from stt_workflows.review.piece import Outcome, Piece, Retry


def may_have_drifted(sentence: Sequence[HeardWord], asked: str | None, thresholds: Thresholds) -> bool:
    if asked:
        return is_other_than(text_of(sentence), asked)
    return _is_unsure_gibberish(sentence, thresholds.drifted_confidence, thresholds)


def with_gaps_joined_to_sentences(outcomes: Iterable[Outcome], whole: Chunk) -> list[Outcome]:
    """A drifted sentence often leaves out some of its speech. Heard apart, both would give the words at the cut."""
    joined: list[Outcome] = []
    for outcome in outcomes:
        previous = joined[-1] if joined else None
        if isinstance(previous, Piece) and isinstance(outcome, Piece) and _are_sentence_and_its_gap(previous, outcome):
            sentence = previous if _is_sentence(previous) else outcome
            both = Span(previous.chunk.span.start, outcome.chunk.span.end)
            joined[-1] = replace(sentence, chunk=whole.part(both))
        else:
            joined.append(outcome)
    return joined


def _are_sentence_and_its_gap(first: Piece, second: Piece) -> bool:
    overlap = first.chunk.span.end > second.chunk.span.start
    return overlap and _is_sentence(first) != _is_sentence(second)


def _is_sentence(piece: Piece) -> bool:
    return Retry.SENTENCE_ALONE in piece.retries


def with_language_checked(sentence: Sequence[HeardWord], whole: Hearing, thresholds: Thresholds) -> list[HeardWord]:
    """The sentence keeps the language that was asked for, unless its text shows that this was not heard."""
    asked = whole.request.language
    text = text_of(sentence)
    if asked:
        # A sentence that is too short to tell goes with the text round it.
        shows_its_language = has_words_of(text, asked) or is_other_than(text, asked)
        judged_text = text if shows_its_language else whole.text
        if is_other_than(judged_text, asked):
            return _labelled(sentence, written_language(judged_text), "other_language")
    has_asked_words = asked is not None and has_words_of(whole.text, asked)
    if not has_asked_words and _is_unsure_gibberish(whole.words, thresholds.unknown_language_confidence, thresholds):
        return _labelled(sentence, None, "unknown_language")
    return list(sentence)


def _is_unsure_gibberish(words: Sequence[HeardWord], confidence_limit: float, thresholds: Thresholds) -> bool:
    confidence = confidence_of(words)
    if confidence is None or confidence >= confidence_limit:
        return False
    if span_of(words).duration_s < thresholds.shortest_to_judge_language_s:
        return False
    if sum(word.span.duration_s for word in words) < thresholds.least_time_in_words_s:
        return False
    return written_language(text_of(words)) is None


def _labelled(sentence: Sequence[HeardWord], language: str | None, flag: str) -> list[HeardWord]:
    return [replace(word, language=language, flag=word.flag or flag) for word in sentence]
