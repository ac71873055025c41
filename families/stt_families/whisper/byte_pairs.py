"""Whisper's byte-level BPE, from a tokenizer.json.

A package does without the tokenizers library: that requires the Hub's client, and with it PyYAML, which has no wheel
for Python 3.11 on Windows on ARM.
"""

import functools
import itertools
import json
from collections.abc import Collection, Iterable, Iterator

import regex

_WORDS = regex.compile(r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+")
# The file spells each byte as a character: a visible one as itself, and the others from U+0100 on.
_VISIBLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_HIDDEN = [byte for byte in range(0x100) if byte not in _VISIBLE]
SPELLING = {byte: chr(byte) for byte in _VISIBLE}
SPELLING |= {byte: chr(0x100 + place) for place, byte in enumerate(_HIDDEN)}
_BYTES = {character: byte for byte, character in SPELLING.items()}


class BytePairs:
    def __init__(self, tokenizer_json: str, added: Collection[int]) -> None:
        """Of the file's added tokens only those in `added` are text. A user's "<|endoftext|>" is then just letters."""
        content = json.loads(tokenizer_json)
        if (content["model"]["type"], content["decoder"]["type"]) != ("BPE", "ByteLevel"):
            raise ValueError("it is not a byte-level BPE, as Whisper's is")
        self._ids: dict[str, int] = content["model"]["vocab"]
        self._merges = content["model"]["merges"]
        self._pieces = {index: piece for piece, index in self._ids.items()}
        self._added = {each["id"]: each["content"] for each in content["added_tokens"] if each["id"] in added}

    def decode(self, tokens: Iterable[int]) -> str:
        return b"".join(map(self.bytes_of, tokens)).decode("utf-8", "replace")

    def encode(self, text: str) -> Iterator[int]:
        added = {content: index for index, content in self._added.items()}
        for part in regex.split(r"(\L<added>)", text, added=added) if added else [text]:
            if part in added:
                yield added[part]
            else:
                pieces = (piece for word in _WORDS.findall(part) for piece in self._merged(word))
                yield from (self._ids[piece] for piece in pieces if piece in self._ids)

    def bytes_of(self, token: int) -> bytes:
        piece = self._added.get(token) or self._pieces.get(token, "")
        if token in self._added or not all(map(_BYTES.__contains__, piece)):
            return str(piece).encode()
        return bytes(map(_BYTES.__getitem__, piece))

    @functools.cached_property
    def _ranks(self) -> dict[tuple[str, ...], int]:
        pairs = (merge.split(" ") if isinstance(merge, str) else merge for merge in self._merges)
        return {tuple(pair): rank for rank, pair in enumerate(pairs)}

    def _merged(self, word: str) -> list[str]:
        """Each round joins every pair of the kind that was learnt first."""
        pieces = [SPELLING[byte] for byte in word.encode("utf-8", "replace")]
        while True:
            known_pairs = [pair for pair in itertools.pairwise(pieces) if pair in self._ranks]
            if not known_pairs:
                return pieces
            first = min(known_pairs, key=lambda pair: self._ranks[pair])
            joined: list[str] = []
            for piece in pieces:
                if joined and (joined[-1], piece) == first:
                    joined[-1] += piece
                else:
                    joined.append(piece)
            pieces = joined
