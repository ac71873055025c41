"""Our BPE gives what the tokenizers library gives, on Whisper's own vocabulary."""

import pytest
import transformers
from hypothesis import example, given, settings
from hypothesis import strategies as st

from helpers import TINY
from stt_families.whisper.byte_pairs import BytePairs

pytestmark = pytest.mark.slow
WORDS = [
    "'ll",
    "I'VE",
    "the",
    " the",
    "aaaa",
    "  ",
    "\n",
    "12345",
    "Grüße",
    "中文",
    "ไทย",
    "नमस्ते",
    "🙂",
    "...",
    "[laugh]",
    "ɓ",
]


@pytest.fixture(scope="module")
def both():
    library = transformers.WhisperTokenizerFast.from_pretrained(TINY).backend_tokenizer
    library.add_tokens(["[laugh]", "ɓ"])
    library.encode_special_tokens = True
    return BytePairs(library.to_str(), {51865, 51866}), library


@settings(max_examples=500)
@given(st.lists(st.sampled_from(WORDS) | st.text(st.characters(max_codepoint=0x24F), max_size=6)).map("".join))
@example(" <|endoftext|> stays text")
def test_text_gives_the_same_tokens_and_comes_back(both, text):
    ours, library = both
    tokens = list(ours.encode(text))
    assert (tokens, ours.decode(tokens)) == (library.encode(text, add_special_tokens=False).ids, text)


@settings(max_examples=500)
@given(st.lists(st.integers(0, 255) | st.integers(0, 50256), max_size=8))
def test_tokens_that_cut_a_character_give_the_same_text(both, tokens):
    assert both[0].decode(tokens) == both[1].decode(tokens)
