"""Groups Whisper's tokens into words."""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from stt_families.whisper.settings import WhisperSettings
from stt_families.whisper.vocabulary import Vocabulary
from stt_workflows.plugin import RATE

_BROKEN = "\N{REPLACEMENT CHARACTER}"  # stands for bytes that make no character


@dataclass(frozen=True)
class DecodedWord:
    text: str
    """With the space before it, and its punctuation."""
    indices: tuple[int, ...]
    """Of its tokens, in the hypothesis."""
    sounded_indices: tuple[int, ...]
    """Those that are not punctuation or, if all are, the first."""
    timestamp_s: float | None = None
    """The time of the timestamp token right before it, if there is one."""


def words_of(
    tokens: Sequence[int], settings: WhisperSettings, vocabulary: Vocabulary, has_spaces: bool
) -> list[DecodedWord]:
    """In a language without spaces, a word is the shortest run of tokens that makes whole characters."""

    def text_at(indices: Sequence[int]) -> str:
        return vocabulary.text([tokens[index] for index in indices])

    groups: list[list[int]] = []
    for indices in _whole_characters(tokens, settings, vocabulary):
        text = text_at(indices)
        opens_word = text.startswith(" ") or (not has_spaces and not _is_punctuation(text))
        follows_bare_space = bool(groups) and text_at(groups[-1]).isspace()
        if groups and (not opens_word or follows_bare_space):
            groups[-1] += indices
        else:
            groups.append(indices)

    words = []
    for indices in groups:
        text = text_at(indices).replace(_BROKEN, "")
        if text.strip():
            sounded = [index for index in indices if not _is_punctuation(text_at([index]))]
            timestamp_s = _timestamp_before(indices[0], tokens, settings)
            words.append(DecodedWord(text, tuple(indices), tuple(sounded or indices[:1]), timestamp_s))
    return words


def _whole_characters(tokens: Sequence[int], settings: WhisperSettings, vocabulary: Vocabulary) -> Iterator[list[int]]:
    """The indices of the text tokens, in runs that end with a whole character."""
    run = []
    for index, token in enumerate(tokens):
        if not settings.tokens.is_text(token):
            continue
        run.append(index)
        if not vocabulary.text([tokens[each] for each in run]).endswith(_BROKEN):
            yield run
            run = []
    if run:
        yield run


def _timestamp_before(index: int, tokens: Sequence[int], settings: WhisperSettings) -> float | None:
    if index == 0 or tokens[index - 1] not in settings.timestamps:
        return None
    return (tokens[index - 1] - settings.first_timestamp) * settings.samples_per_position / RATE


def _is_punctuation(text: str) -> bool:
    return all(unicodedata.category(character).startswith("P") for character in text.strip())
