"""From timed tokens to a segment, for models that give each token its frames."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from stt_workflows.plugin import RATE, ScoredToken, Segment, Word, is_unspaced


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
    for space, own in _words(tokens):
        word_text = "".join(token.text for token in own).strip()
        words.append(Word(own[0].start / RATE, own[-1].end / RATE, word_text))
        text += space + word_text
        token_texts = [space + own[0].text.lstrip(), *(token.text for token in own[1:])]
        for token, token_text in zip(own, token_texts, strict=True):
            scored.append(ScoredToken(token.id, tuple(token_text.encode()), token.logprob))
    if not words:
        return None
    return Segment(words[0].start, words[-1].end, text.strip(), words=tuple(words), tokens=tuple(scored))


def _words(tokens: Sequence[TimedToken]) -> Iterator[tuple[str, list[TimedToken]]]:
    """The tokens of each word, with the space before it. In a script without spaces, each token is a word."""
    space = " "
    word: list[TimedToken] = []
    for token in tokens:
        has_space = token.text.startswith(" ")
        if word and (has_space or is_unspaced(token.text[:1])):
            yield space, word
            space = " " if has_space else ""
            word = []
        if token.text.strip():
            word.append(token)
    if word:
        yield space, word
