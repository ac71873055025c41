"""Decoding, with a network that says what a script tells it to."""

import numpy as np
import pytest

from helpers import RATE
from stt_families.parakeet.scripts import tokens_of_other_scripts
from stt_families.parakeet.settings import TransducerSettings
from stt_families.parakeet.tdt import Transducer
from stt_families.parakeet.tdt_decoder import TdtDecoder
from stt_workflows.plugin import Chunk, InputError, Notice, Request, Segment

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


def decoded(encode, positions, voice=0.0, start=0, language=None, **options):
    """Each sample holds its own index, so that `encode` can tell which part it hears."""
    kept = range(start, start + positions * STRIDE)
    detected = np.zeros(4 * positions, np.float32) + voice
    chunk = Chunk(np.arange(len(kept), dtype=np.float32) / 1e7 + 0.1, start, kept, kept, detected=detected)

    def heard(samples):
        return encode(round((samples[0] - 0.1) * 1e7 / STRIDE), -(-len(samples) // STRIDE))

    transducer = Transducer(Scripted(), SETTINGS, LABELS, tokens_of_other_scripts(LABELS, language))
    results = list(TdtDecoder(heard, transducer, STRIDE, Request(word_times=True, **options)).feed([chunk]))
    return [[each for each in results if isinstance(each, kind)] for kind in (Segment, Notice)]


def text(script, **options):
    return " ".join(each.text for each in decoded(lambda _, count: said(count, script), 10, **options)[0])


def test_a_duration_skips_positions_and_times_its_word():
    script = {1: (" one", 3), 2: " gr", 3: " gr", 4: ("", 2), 5: " gr", 6: (" two", 4), 10: ".", 11: (" Three", 4)}
    (first, second), _ = decoded(lambda _, count: said(count, script), 13, start=RATE)
    assert (first.text, second.text) == ("one two.", "Three")
    times = [(word.start, word.end) for word in (*first.words, *second.words)]
    assert times == [(1.08, 1.32), (1.48, 1.8), (1.88, 2.04)]


def test_a_duration_of_zero_cannot_hold_it_up():
    (segment,), _ = decoded(lambda _, count: said(count, {0: ("", 0), 1: (" one", 0)}), 3)
    assert segment.text == "one one one"
    assert [word.end for word in segment.words[:-1]] == [word.start for word in segment.words[1:]]


def test_an_abbreviation_ends_no_segment_and_confidence_is_the_tokens_mean():
    script = {0: {" Mr": 1e-6, " one": 0}, 1: ".", 2: {" Three": 0, " two": np.log(1 / 3)}}
    (segment,), _ = decoded(lambda _, count: said(count, script), 3)
    assert (segment.text, segment.confidence) == ("Mr. Three", pytest.approx((0.5 * 0.75) ** (1 / 3), abs=1e-3))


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


SENTENCES = {position: (" two" if 20 <= position < 60 else " one", 4) for position in range(0, 80, 4)}


def skipping(skipped, retried=SENTENCES):
    """It passes over these positions whenever it hears the whole chunk."""

    def encode(first, count):
        script = retried if count < 80 else {at: each for at, each in SENTENCES.items() if at not in skipped}
        return said(count, {at - first: each for at, each in script.items()})

    return encode


@pytest.mark.parametrize("skipped", [range(20, 60), range(60), range(20, 80), range(80)])
def test_speech_that_was_passed_over_is_read_again(skipped):
    voice = np.ones(320, np.float32)
    voice[[*range(76, 84), *range(156, 164), *range(236, 244)]] = 0
    segments, notices = decoded(skipping(skipped), 80, voice)
    assert " ".join(each.text for each in segments).split() == ["one"] * 5 + ["two"] * 10 + ["one"] * 5
    assert not notices


@pytest.mark.parametrize(
    "retried", [{}, {at: ({" two": 0, " one": -0.1}, 4) for at in range(80)}], ids=["no", "unsure"]
)
def test_speech_that_still_gives_no_sure_text_gets_a_notice(retried):
    segments, (notice,) = decoded(skipping(range(20, 60), retried), 80, voice=1.0)
    assert " ".join(each.text for each in segments).split() == ["one"] * 10
    assert (notice.kind, notice.start, notice.end) == (
        "untranscribed",
        pytest.approx(1.8, abs=0.3),
        pytest.approx(4.6, abs=0.3),
    )


def test_silence_and_the_rest_of_a_long_number_are_not_read_again():
    def once(script):
        return lambda first, count: said(count, script) if count == 26 else pytest.fail("it was read again")

    assert decoded(once({0: " one"}), 26)[0][0].text == "one"
    assert decoded(once({0: " 7", 25: " one"}), 26, voice=1.0)[0][0].text == "7"
