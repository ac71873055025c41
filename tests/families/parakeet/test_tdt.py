"""Decoding, with a network that says what a script tells it to."""

import numpy as np
import pytest

from helpers import RATE
from stt_families.keywords import check_spellings
from stt_families.parakeet.scripts import tokens_of_other_scripts
from stt_families.parakeet.settings import TransducerSettings
from stt_families.parakeet.tdt import Transducer
from stt_families.parakeet.tdt_decoder import TdtDecoder
from stt_workflows.plugin import Chunk, InputError

LABELS = (
    "",
    " one",
    " two",
    " Three",
    ".",
    " gr",
    "in",
    "ig",
    "nard",
    " yard",
    "s",
    " \u043e\u0434\u0438\u043d",
    " Mr",
    " 7",
)
STRIDE, DURATIONS = 1280, (0, 1, 2, 3, 4)
SETTINGS = TransducerSettings(blank=0, durations=DURATIONS, most_tokens_at_a_position=3, state_size=1)


class Scripted:
    """The encoder's output is the logits."""

    def predict(self, tokens, state):
        return state, state

    def join(self, encoded, predicted):
        return encoded.copy()


def said(positions, script):
    """`script` gives a position its label, or its labels' logits, and perhaps a duration."""
    logits = np.full((positions, len(LABELS) + len(DURATIONS)), -30, np.float32)
    for position, row in enumerate(logits):
        labels, duration = entry if isinstance(entry := script.get(position, ""), tuple) else (entry, 1)
        for label, logit in labels.items() if isinstance(labels, dict) else [(labels, 0)]:
            row[LABELS.index(label)] = logit
        row[len(LABELS) + duration] = 0
    return logits


def decoded(encode, positions, start=0, language=None, keywords=(), is_strict=False):
    kept = range(start, start + positions * STRIDE)
    chunk = Chunk(np.zeros(len(kept), np.float32), start, kept, kept)
    transducer = Transducer(
        Scripted(), SETTINGS, LABELS, tokens_of_other_scripts(LABELS, language, is_strict), is_strict
    )
    check_spellings(keywords, transducer.can_write)
    (segment,) = TdtDecoder(lambda _: encode(positions), transducer, STRIDE, keywords).feed([chunk])
    return segment


def text(script, **options):
    segment = decoded(lambda count: said(count, script), 10, **options)
    return segment.text if segment else ""


def test_a_duration_skips_positions_and_times_its_word():
    script = {1: (" one", 3), 2: " gr", 3: " gr", 4: ("", 2), 5: " gr", 6: (" two", 4), 10: ".", 11: (" Three", 4)}
    segment = decoded(lambda count: said(count, script), 13, start=RATE)
    assert segment.text == "one two. Three"
    assert [(word.start, word.end) for word in segment.words] == [(1.08, 1.32), (1.48, 1.8), (1.88, 2.04)]


def test_a_duration_of_zero_cannot_hold_it_up():
    segment = decoded(lambda count: said(count, {0: ("", 0), 1: (" one", 0)}), 3)
    assert segment.text == "one one one"
    assert [word.end for word in segment.words[:-1]] == [word.start for word in segment.words[1:]]


def test_each_token_has_its_probability():
    script = {0: {" Mr": 1e-6, " one": 0}, 1: ".", 2: {" Three": 0, " two": np.log(1 / 3)}}
    segment = decoded(lambda count: said(count, script), 3)
    assert np.exp([token.logprob for token in segment.tokens]) == pytest.approx([0.5, 1, 0.75], abs=1e-3)


def test_a_strict_search_writes_the_languages_own_letters_in_place_of_latin_ones():
    script = {2: {" one": 0, "": -1, LABELS[11]: -3}}
    assert (text(script, language="ru"), text(script, language="ru", is_strict=True)) == ("one", LABELS[11].strip())


@pytest.mark.parametrize(("language", "expected"), [(None, LABELS[11]), ("ru", LABELS[11]), ("en", " one")])
def test_a_language_rules_out_other_scripts(language, expected):
    assert text({2: {LABELS[11]: 0, " one": -3}}, language=language) == expected.strip()


@pytest.mark.parametrize(
    ("behind", "keyword", "expected"),
    [(2, "GrigNard", "one GrigNard two"), (2, "GRIGNARD", "one grignard two"), (6, "Grignard", "one grin yard two")],
)
def test_a_keyword_is_written_where_the_audio_nearly_fits_it(behind, keyword, expected):
    script = {0: " one", 1: " gr", 3: {"in": 0, "ig": -behind}, 4: {" yard": 0, "nard": -behind}, 6: " two"}
    assert text(script, keywords=(keyword, "Grintwo")) == expected


def test_a_keyword_is_not_the_start_of_a_longer_word():
    assert text({0: {" two": 0, " yard": -0.5}, 1: "s"}, keywords=("Yard",)) == "twos"
    assert text({0: {" two": 0, " yard": -0.5}, 1: "."}, keywords=("Yard",)) == "Yard."


def test_a_phrase_wins_over_its_first_word():
    script = {0: " one", 1: " gr", 3: {"in": 0, "ig": -2}, 4: {" yard": 0, "nard": -2}}
    assert text(script, keywords=("One", "One Grignard")) == "One Grignard"


def test_a_keyword_that_was_heard_keeps_the_word_before_it_and_its_case():
    script = {0: {" one": 0, " yard": -1}, 1: {" yard": 0, "": -1, "s": -0.5}, 2: {"s": 0, " two": -0.5}, 3: " two"}
    assert text(script, keywords=("yards two",)) == "one yards two"
    assert text({0: " one", 1: " two"}, keywords=("One", "TWO")) == "one two"


def test_a_keyword_in_a_script_that_is_ruled_out_is_refused():
    with pytest.raises(InputError, match="cannot spell"):
        text({}, language="en", keywords=(LABELS[11].strip(),))
