"""Error counts, intervals and the verdicts that follow from them."""

import numpy as np
import pytest

from helpers import utterance
from made_up import SENTENCE, report_of, results_of
from stt_workflows.building.evaluation.results import accuracy
from stt_workflows.building.evaluation.statistics import ratio_interval
from stt_workflows.building.evaluation.tally import paired_change
from stt_workflows.building.report.details import breakdown_tables


@pytest.mark.parametrize(
    ("reference", "hypothesis", "language", "counts"),
    [
        ("今天天气很好", "今天天气真好。", "zh", (6, 1, 0, 0)),
        ("今天 天气 很好", "今天天气真好", None, (6, 1, 0, 0)),
        ("दिन", "दान", "hi", (1, 1, 0, 0)),
        ("MISTER SMITH'S TWENTY ONE COLOURS", "Mr. Smith’s 21 colors.", "en", (5, 0, 0, 0)),
        ("Où est l'été ?", "où est", "fr", (4, 0, 2, 0)),
        ("", "thank you", "en", (0, 0, 0, 2)),
    ],
)
def test_errors_are_counted_as_the_language_needs(reference, hypothesis, language, counts):
    found = utterance(reference, hypothesis, language)
    assert (found.words, found.substitutions, found.deletions, found.insertions) == counts


def test_the_rate_is_pooled_and_broken_down():
    found = accuracy(
        [utterance("cat", "dog", speaker="a"), utterance("le chat noir", "le chat noir", "fr", speaker="b")]
    )
    assert found["wer"] == 0.25
    assert {name: score.wer for name, score in (found["by_language"] | found["by_speaker"]).items()} == {
        "en": 1,
        "fr": 0,
        "a": 1,
        "b": 0,
    }


@pytest.mark.parametrize(("speakers", "each"), [(24, 8), (40, 1)])
def test_the_interval_covers_the_true_difference_about_95_times_in_100(speakers, each):
    generator, covered, truth = np.random.default_rng(0), 0, 0.01
    groups = np.repeat(np.arange(speakers), each)
    for _ in range(2000):
        words = generator.integers(5, 40, len(groups))
        harm = generator.gamma(2, 0.015, speakers)[groups]  # a speaker's recordings go wrong together
        low, high = ratio_interval(groups, generator.binomial(words, harm) - generator.binomial(words, 0.02), words)
        covered += low <= truth <= high
    assert 0.92 <= covered / 2000 <= 0.97


DIFFERENCES = {
    "1 text in 100 differs": lambda g, words: ((g.random(len(words)) < 0.01) * g.geometric(0.5, len(words)), 0.02 / 22),
    "1 in 10, either way": lambda g, words: ((g.random(len(words)) < 0.1) * g.choice([2, 1, -1], len(words)), 0.2 / 66),
    "3 in 100 lose a phrase": lambda g, words: ((g.random(len(words)) < 0.03) * g.binomial(words, 0.4), 0.012),
    "all, and some badly": lambda g, words: (g.binomial(words, g.beta(1, 9, len(words))), 0.1),
}


@pytest.mark.parametrize("kind", DIFFERENCES)
def test_the_interval_covers_the_truth_from_5_recordings_to_500(kind):
    generator = np.random.default_rng(0)
    for count in (5, 10, 20, 50, 100, 200, 500):
        covered = 0
        for _ in range(1000):
            words = generator.integers(5, 40, count)
            errors, truth = DIFFERENCES[kind](generator, words)
            low, high = ratio_interval(np.arange(count), errors, words)
            covered += low <= truth <= high
        assert covered >= 930, count


def test_unlabelled_text_that_is_not_english_is_kept_from_the_english_normaliser():
    german = ["ER KAM UM ZWEI UND SIE GING UM DREI NACH HAUSE"] * 9  # the English one deletes "er" and "um"
    (result,) = results_of(None, [text.replace(" UM", "") for text in german], german, language=None)
    assert (result.normalisers, result.score.deletions) == (("standard",), 18)
    (result,) = results_of(None, ["THE 21 COLORS"] * 30, ["the twenty one colours"] * 30, language=None)
    assert (result.normalisers, result.wer) == (("standard",), 0)


def heard(errors, speakers=1):
    return [
        utterance("cat " * 20, "dog " * count + "cat " * (20 - count), speaker=str(index % speakers))
        for index, count in enumerate(errors)
    ]


def test_speakers_are_resampled_only_when_there_are_twenty():
    assert [paired_change(heard([0] * 40, count), heard([1] * 40, count)).resampled_by for count in (19, 20)] == [
        "recording",
        "speaker",
    ]


def long_recordings(generator, harm_by_speaker, words=3000):
    """One for each speaker. Errors come in bursts, and the original loops now and then."""
    blocks, before, after = words // 60, [], []
    for harm in harm_by_speaker:
        shared = generator.negative_binomial(2, 0.25, blocks)
        loops = (generator.random(blocks) < 0.03) * 150
        for side, errors in ((before, shared + loops), (after, shared + generator.poisson(60 * harm, blocks))):
            counts = {"words": words, "substitutions": int(errors.sum()), "errors_by_block": tuple(errors.tolist())}
            side.append(utterance("", "").changed(**counts))
    return before, after


def test_an_hour_in_three_recordings_is_more_than_three_samples():
    original = [" ".join([SENTENCE] * 150)] * 3
    (_, package) = results_of(original, [each.replace("cat", "hat", 5) for each in original], original)
    change = package.wer_vs_input
    assert (change.resampled_by, change.delta) == ("block", pytest.approx(5 / 3000))
    assert change.ci95[1] < 0.005


def test_an_interval_over_blocks_covers_the_truth_for_these_speakers_and_loops_do_not_raise_its_top():
    generator, harms = np.random.default_rng(0), (0.005, 0.01, 0.03)
    truth = np.mean(harms) - 0.03 * 150 / 60
    intervals = np.array([paired_change(*long_recordings(generator, harms)).ci95 for _ in range(400)])
    assert np.mean((intervals[:, 0] <= truth) & (truth <= intervals[:, 1])) >= 0.93
    assert np.percentile(intervals[:, 1], 95) < 0.02


def test_words_and_characters_are_not_added_up():
    english, chinese = utterance("cat " * 10, "cat " * 10), utterance("今天天气很好" * 5, "", "zh")
    assert accuracy([english, chinese])["wer"] == 15 / 25
    (_, package) = results = results_of(
        [SENTENCE, "今天天气很好"], [SENTENCE, "今天"], [SENTENCE, "今天天气很好"], language=None
    )
    (table,) = breakdown_tables(report_of(results))
    assert [(row[0], row[2]) for row in table.rows] == [("all, by word", "20"), ("all, by character", "6")]
    assert package.unit == "mixed"
