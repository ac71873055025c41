"""From timed tokens to a segment, for models that give each token its frames."""

import itertools
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace

from stt_workflows.plugin import RATE, ScoredToken, Segment, Word, is_unspaced

_LONGEST_PAUSE_IN_A_WORD = RATE  # samples


@dataclass(frozen=True)
class TimedToken:
    """Its times count samples from the recording's start. A space before its text opens a word."""

    text: str
    start: int
    end: int
    logprob: float
    id: int


def segment_of(tokens: Sequence[TimedToken]) -> Segment | None:
    """None if the tokens hold no word."""
    words = []
    scored = []
    text = ""
    for word in _words(tokens):
        word_text = "".join(token.text for token in word)
        words.append(Word(word[0].start / RATE, _end_of_sound(word) / RATE, word_text.strip()))
        scored += [ScoredToken(token.id, tuple(token.text.encode()), token.logprob) for token in word]
        text += word_text
    if not words:
        return None
    return Segment(words[0].start, words[-1].end, text.strip(), words=tuple(words), tokens=tuple(scored))


def _words(tokens: Sequence[TimedToken]) -> list[list[TimedToken]]:
    """The tokens of each word. In a script without spaces, each token is a word.

    A token that is only a space has no sound, so it is left out, and its space goes to the next token.
    """
    words: list[list[TimedToken]] = []
    has_space_before = True
    for token in tokens:
        if token.text.startswith(" "):
            has_space_before = True
        letters = token.text.strip()
        if not letters:
            continue
        if has_space_before:
            words.append([replace(token, text=f" {token.text.lstrip()}")])
        elif is_unspaced(letters[0]):
            words.append([token])
        else:
            words[-1].append(token)
        has_space_before = False
    return words


def _end_of_sound(word: Sequence[TimedToken]) -> int:
    """A model may write punctuation, or even a word's last letters, only once the pause after the word is over."""
    end = word[0].end
    for before, token in itertools.pairwise(word):
        if token.start - before.end > _LONGEST_PAUSE_IN_A_WORD:
            break
        if not _is_punctuation(token.text):
            end = token.end
    return end


def _is_punctuation(text: str) -> bool:
    return all(unicodedata.category(character).startswith("P") for character in text.strip())
