"""How close a referee's estimate comes to the true change, and how a listener's answers correct it.

Give a data set with references, and the reports of runs on the same recordings without them. The references give the
truth, and stand in for the listener.
"""

import argparse
import random
from pathlib import Path

import numpy as np

from stt_workflows.building.datasets.dataset import Dataset
from stt_workflows.building.datasets.source import DataSource
from stt_workflows.building.evaluation.answers import answer_of
from stt_workflows.building.evaluation.differences import Alignment
from stt_workflows.building.evaluation.estimate import evidence_of
from stt_workflows.building.evaluation.messages import TimedTranscript
from stt_workflows.building.evaluation.places import places_between
from stt_workflows.building.evaluation.results import audio_id, compared
from stt_workflows.building.evaluation.sampling import in_order_of_asking
from stt_workflows.building.evaluation.scoring import normaliser_of, scored
from stt_workflows.building.evaluation.tally import paired_change
from stt_workflows.building.report.records import Report
from stt_workflows.building.report.wording import change_text

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data")
parser.add_argument("reports", nargs="+", type=Path)
parser.add_argument("--review", nargs="*", metavar="CONDITION", help="simulate reviews, of these conditions or of all")
parser.add_argument("--minutes", type=float, default=10, help="of speech to review")
parser.add_argument("--answers", type=int, default=60)
parser.add_argument("--trials", type=int, default=300)
arguments = parser.parse_args()
dataset = Dataset.load("data", DataSource(data_name=arguments.data), "evaluation")
recordings = dict(zip(map(audio_id, dataset.audio_hashes), dataset.recordings, strict=True))


def with_references(utterances):
    return [scored(each.changed(reference=recordings[each.audio_id].reference)) for each in utterances]


def with_places(before, after):
    def places(old, new):
        return places_between(old, new, TimedTranscript(hypothesis=new.hypothesis, language=None, duration_s=1), None)

    return [new.changed(places=places(old, new)) for old, new in zip(before, compared(before, after), strict=True)]


def listeners_answers(original, package):
    """A version if the reference has its words there, and else the reference's words for all that the page shows."""
    split = normaliser_of(original).split
    words, said, start = split(original.hypothesis), split(original.reference), 0
    to_said = Alignment(words, said)
    for place in package.places:
        shown = split(f"{place.before} {place.original} {place.after}")
        typed = f"{place.before} {place.said} {place.after}"
        if (
            found := next((at for at in range(start, len(words)) if words[at : at + len(shown)] == shown), None)
        ) is not None:
            start, heard = found, to_said.counterpart(range(found, found + len(shown)))
            typed = " ".join(said[heard.start : heard.stop])
        right = [side for side in ("original", "package") if split(getattr(place, side)) == split(place.said)]
        yield place.id, answer_of(package, place, right[0] if right else "neither", typed)


def reviewed(utterances, answers, generator):
    """In another order of asking, as other recordings' hashes would give."""
    ids = {place_id: f"{generator.getrandbits(64):016x}" for place_id in answers}
    shuffled = {place.id: place.changed(id=ids[place.id]) for each in utterances for place in each.places}
    asked = {each.id for each in in_order_of_asking(list(shuffled.values()))[: arguments.answers]}
    for key, place in shuffled.items():
        if place.id in asked:
            shuffled[key] = place.changed(answer=answers[key])
    return [each.changed(places=[shuffled[place.id] for place in each.places]) for each in utterances]


def simulate_reviews(original, package):
    conditions = [recordings[each.audio_id].columns.get("condition") for each in package.utterances]
    chosen = [index for index, each in enumerate(conditions) if each in (arguments.review or conditions)]
    ends_s = np.cumsum([package.utterances[index].duration_s for index in chosen])
    chosen = chosen[: np.searchsorted(ends_s, 60 * arguments.minutes) + 1]
    before, after = ([row.utterances[index] for index in chosen] for row in (original, package))
    truth = paired_change(with_references(before), with_references(after)).delta
    pairs = zip(with_references(before), with_places(with_references(before), with_references(after)), strict=True)
    answers = dict(answer for pair in pairs for answer in listeners_answers(*pair))
    print(f"  {ends_s[len(chosen) - 1] / 60:.1f} min, {len(answers)} places, a true change of {100 * truth:+.2f}")
    referees = {
        "the real referee": [each.referee_text for each in before],
        "one that copies the package": [each.hypothesis for each in after],
        "one that copies the original": [each.hypothesis for each in before],
    }
    for name, texts in referees.items():
        old, new = (
            [scored(each.changed(referee_text=text)) for each, text in zip(side, texts, strict=True)]
            for side in (before, after)
        )
        new, generator = with_places(old, new), random.Random(0)
        unaided = evidence_of(old, new, package.referee)
        found = [evidence_of(old, reviewed(new, answers, generator), package.referee) for _ in range(arguments.trials)]
        misses = 100 * (np.array([each.delta for each in found]) - truth)
        low, high = np.array([each.interval() for each in found]).T
        covered = np.mean((low <= truth) & (truth <= high))
        print(
            f"  {name}: {change_text(unaided.estimate())} unaided. With answers it is {np.abs(misses).mean():.2f} off "
            f"on average, with a bias of {misses.mean():+.2f}, and within 0.3 in {np.mean(np.abs(misses) <= 0.3):.0%}. "
            f"The interval is {100 * np.mean(high - low):.2f} wide, and covers {covered:.0%}."
        )


for path in arguments.reports:
    original, *others = Report.read(path).results
    for row in others:
        truth = paired_change(with_references(original.utterances), with_references(row.utterances))
        estimate = row.estimated_wer_vs_input
        holds = estimate.ci95[0] <= truth.delta <= estimate.ci95[1]
        print(
            f"{path} {row.model}: {row.disagreement:.1%} differ; truly {change_text(truth)}; by {estimate.referee} "
            f"{change_text(estimate)}, which {'holds' if holds else 'misses'} it"
        )
        if row.delivered and arguments.review is not None:
            simulate_reviews(original, row)
