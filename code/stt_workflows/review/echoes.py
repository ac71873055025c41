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
    chunk = piece.chunk
    earlier = [word for word in hearing.words if word.span.middle < chunk.span.start]
    own = list(hearing.words[len(earlier) :])
    has_overlap_after = chunk.start + len(chunk.samples) > chunk.kept.stop
    if has_overlap_after:
        own = [word for word in own if word.span.middle < chunk.span.end]

    if earlier:
        # A model may time the context's last word late, so that it seems to open this piece.
        may_open_with_echo = not _is_same(earlier[-1], piece.word_before)
    else:
        opens_in_speech = chunk.voice[0] > SURE_SPEECH
        may_open_with_echo = opens_in_speech and not piece.has_context
    if own and may_open_with_echo and _is_same(own[0], piece.word_before):
        own = own[1:]

    ends_in_speech = chunk.voice[-1] > SURE_SPEECH
    if own and ends_in_speech and _is_same(own[-1], piece.word_after):
        own = own[:-1]
    return hearing.with_only(own)


def echoes_context(hearing: Hearing, thresholds: Thresholds) -> bool:
    """A model that has lost its place in the audio writes the context's text again."""
    tokens = [token.id for word in hearing.words for token in word.tokens]
    return _share_a_run(tokens, hearing.request.context_tokens, thresholds.echoed_context_tokens)


def echoes_prompt(text: str, prompt: str, thresholds: Thresholds) -> bool:
    """Whether much of the text, or a run of its words, stands in the prompt. The speaker may still have said it."""
    words = _words(text)
    prompt_words = _words(prompt)
    known = set(prompt_words)
    in_prompt = [word for word in words if word in known]
    if in_prompt and len(in_prompt) >= thresholds.echoed_prompt_share * len(words):
        return True
    return _share_a_run(words, prompt_words, thresholds.echoed_prompt_words)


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
