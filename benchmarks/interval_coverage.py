"""How often the 95% interval holds the truth, by simulation. Give a run's report to resample its recordings too."""

import sys
from pathlib import Path

import numpy as np

from stt_workflows.building.evaluation.statistics import ratio_interval
from stt_workflows.building.report.records import Report

COUNTS, TRIALS = (5, 10, 20, 50, 100, 200, 500), 3000
generator = np.random.default_rng(0)


def simulated(share, errors_in, mean):
    """In a `share` of recordings of 5 to 39 words, `errors_in` gives the errors; their `mean` is known."""

    def draw(count):
        words = generator.integers(5, 40, count)
        return (generator.random(count) < share) * errors_in(words), words, share * mean / 22

    return draw


def resampled(errors, words):
    def draw(count):
        chosen = generator.integers(len(words), size=count)
        return np.take(errors, chosen), np.take(words, chosen), sum(errors) / sum(words)

    return draw


def few_words(words):
    return generator.geometric(0.5, len(words)) * generator.choice([1, 1, -1], len(words))


cases = {f"{share:.0%} differ by a few words": simulated(share, few_words, 2 / 3) for share in (0.01, 0.03, 0.1, 0.3)}
cases["3% lose a phrase"] = simulated(0.03, lambda words: generator.binomial(words, 0.4), 8.8)
cases["2% are lost whole"] = simulated(0.02, lambda words: words, 22)
cases["all have errors"] = simulated(1, lambda words: generator.binomial(words, generator.beta(1, 9, len(words))), 2.2)
for path in sys.argv[1:]:
    before, *_, after = (result.utterances for result in Report.read(Path(path)).results)
    words = [each.words for each in after]
    cases[f"{path}: WER"] = resampled([each.errors for each in after], words)
    cases[f"{path}: change"] = resampled(
        [new.errors - old.errors for old, new in zip(before, after, strict=True)], words
    )
    cases[f"{path}: disagreement"] = resampled(
        *zip(*((each.vs_input.errors, each.vs_input.words) for each in after), strict=True)
    )

print(f"{'Recordings':40}" + "".join(f"{count:7}" for count in COUNTS))
for name, draw in cases.items():
    covered = dict.fromkeys(COUNTS, 0)
    for count in COUNTS * TRIALS:
        errors, words, truth = draw(count)
        low, high = ratio_interval(np.arange(count), errors, words)
        covered[count] += low <= truth <= high
    print(f"{name:40}" + "".join(f"{100 * each / TRIALS:7.1f}" for each in covered.values()))
