"""Between text and Whisper's tokens."""

from collections.abc import Sequence
from pathlib import Path

from tokenizers import Tokenizer

from stt_families.whisper.settings import SpecialTokens
from stt_workflows.plugin import InputError, Request, one_line


class Vocabulary:
    def __init__(self, tokenizer: Tokenizer, special: SpecialTokens) -> None:
        self._tokenizer, self._special = tokenizer, special
        self._tokenizer.encode_special_tokens = True  # a user's "<|endoftext|>" stays text

    @classmethod
    def read(cls, path: Path, special: SpecialTokens) -> "Vocabulary":
        try:
            return cls(Tokenizer.from_str(path.read_text("utf-8")), special)
        except Exception as error:  # the library raises nothing more specific
            raise InputError(f"{path}: not a tokenizer ({one_line(error)}). Copy it again.") from None

    def text(self, tokens: Sequence[int]) -> str:
        return str(self._tokenizer.decode([token for token in tokens if self._special.is_text(token)]))

    def tokens(self, text: str, lead: str = " ") -> list[int]:
        ids = self._tokenizer.encode(lead + text.strip(), add_special_tokens=False).ids
        return [token for token in ids if self._special.is_text(token)]

    def prompt(self, request: Request, hint: Sequence[int] = ()) -> tuple[int, ...]:
        special = self._special
        tokens = [special.previous, *hint] if hint and special.previous is not None else []
        tokens.append(special.start)
        if special.languages and request.language:
            tokens += [special.languages[request.language], special.tasks[request.task or "transcribe"]]
        if not request.timestamps:
            tokens.append(special.no_timestamps)
        return tuple(tokens)
