"""Finds text that belongs elsewhere: to a neighbouring piece, to the context, or to the prompt."""

import difflib
import re
from collections.abc import Hashable, Sequence

from stt_workflows.cutting.speech_detector import SURE_SPEECH
from stt_workflows.hearing.hearing import Hearing
from stt_workflows.hearing.thresholds import Thresholds
from stt_workflows.hearing.words import HeardWord
from stt_workflows.review.piece import Piece
from stt_workflows.transcript.text import letters_of

_WORD = re.compile(r"[\u2e80-\u9fff]|[^\W\u2e80-\u9fff]+")  # in Chinese and Japanese, each character


def without_neighbours_words(hearing: Hearing, piece: Piece) -> Hearing:
    """Leaves out the words of the context, and a word at either edge that the neighbour already has."""
    span = piece.chunk.span
    is_last_of_audio = piece.chunk.kept.stop == piece.chunk.start + len(piece.chunk.samples)
    earlier = [word for word in hearing.words if word.span.middle < span.start]
    own = [word for word in hearing.words[len(earlier) :] if is_last_of_audio or word.span.middle < span.end]

    if earlier:
        # A model may time the context's last word late, so that it seems to open this piece.
        may_open_with_echo = not _is_same(earlier[-1], piece.word_before)
    else:
        may_open_with_echo = not piece.context and piece.chunk.voice[0] > SURE_SPEECH
    if own and may_open_with_echo and _is_same(own[0], piece.word_before):
        own = own[1:]

    was_cut_in_speech = piece.chunk.voice[-1] > SURE_SPEECH
    may_close_with_echo = was_cut_in_speech or len(own) == 1
    if own and may_close_with_echo and _is_same(own[-1], piece.word_after):
        own = own[:-1]
    return hearing.with_only(own)


def echoes_context(hearing: Hearing, thresholds: Thresholds) -> bool:
    """A model that has lost its place in the audio writes the context's text again."""
    tokens = [token.id for word in hearing.words for token in word.tokens]
    return _share_a_run(tokens, hearing.request.context_tokens, thresholds.echoed_context_tokens)


def echoes_prompt(text: str, prompt: str, thresholds: Thresholds) -> bool:
    """Whether half of the text, or a run of its words, stands in the prompt. The speaker may still have said it."""
    words = _words(text)
    prompt_words = _words(prompt)
    known = set(prompt_words)
    in_prompt = [word for word in words if word in known]
    return 2 * len(in_prompt) >= len(words) or _share_a_run(words, prompt_words, thresholds.echoed_prompt_words)


def is_same_speech(one: str, other: str, thresholds: Thresholds) -> bool:
    """A prompt may change the spelling, but not what was said."""
    matcher = difflib.SequenceMatcher(None, " ".join(_words(one)), " ".join(_words(other)), autojunk=False)
    return matcher.ratio() >= thresholds.same_speech_likeness


def _is_same(word: HeardWord, neighbour: str) -> bool:
    return bool(neighbour) and letters_of(word.text) == letters_of(neighbour)


def _share_a_run(one: Sequence[Hashable], other: Sequence[Hashable], length: int) -> bool:
    return not _runs(one, length).isdisjoint(_runs(other, length))


def _runs(items: Sequence[Hashable], length: int) -> set[tuple[Hashable, ...]]:
    return {tuple(items[start : start + length]) for start in range(len(items) - length + 1)}


def _words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())
