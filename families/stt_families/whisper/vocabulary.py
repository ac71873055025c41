"""Between text and Whisper's tokens."""

from collections.abc import Sequence
from pathlib import Path

from stt_families.whisper.byte_pairs import BytePairs
from stt_families.whisper.settings import SpecialTokens
from stt_workflows.plugin import InputError, ScoredToken, one_line


class Vocabulary:
    def __init__(self, tokenizer_json: str, special: SpecialTokens) -> None:
        self._tokenizer = BytePairs(tokenizer_json, special.added)
        self._special = special

    @classmethod
    def read(cls, path: Path, special: SpecialTokens) -> "Vocabulary":
        try:
            return cls(path.read_text("utf-8"), special)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise InputError(f"{path}: not a tokenizer ({one_line(error)}). Copy it again.") from None

    def text(self, tokens: Sequence[int]) -> str:
        return self._tokenizer.decode(filter(self._special.is_text, tokens))

    def bytes_of(self, token: int) -> bytes:
        return self._tokenizer.bytes_of(token)

    def scored(self, token: int, logprob: float) -> ScoredToken:
        return ScoredToken(token, tuple(self.bytes_of(token)), logprob)

    def tokens(self, text: str, lead: str = " ") -> list[int]:
        return list(self._tokenizer.encode(lead + text.strip()))

    def prompt(
        self, language: str | None, task: str | None, timestamps: bool, previous_text: Sequence[int] = ()
    ) -> tuple[int, ...]:
        special = self._special
        tokens = []
        if previous_text and special.previous is not None:
            tokens += [special.previous, *previous_text]
        tokens.append(special.start)
        if special.languages and language:
            tokens += [special.languages[language], special.tasks[task or "transcribe"]]
        if not timestamps:
            tokens.append(special.no_timestamps)
        return tuple(tokens)
