"""How often the intervals over blocks, and those of a referee's estimate, hold the truth, by simulation.

The truth is the change on endless speech of the same three speakers. Each trial has ten minutes of theirs.
"""

import random
import sys

import numpy as np

from stt_workflows.building.evaluation.estimate import estimated_change
from stt_workflows.building.evaluation.messages import TimedTranscript
from stt_workflows.building.evaluation.places import places_between
from stt_workflows.building.evaluation.records import Answer, Referee, Utterance
from stt_workflows.building.evaluation.results import compared
from stt_workflows.building.evaluation.sampling import in_order_of_asking
from stt_workflows.building.evaluation.scoring import scored
from stt_workflows.building.evaluation.tally import paired_change

TRIALS = int(sys.argv[1]) if len(sys.argv) > 1 else 400
WORDS = [f"{one}{two}{three}x" for one in "bcdfghklmn" for two in "aeiou" for three in "bdgklmnprt"]
HARDNESS = (0.5, 1, 1.5)  # of each speaker
generator = random.Random(0)


def misheard(passages, hardness, share, loses=0):
    """Errors come in bursts, since a passage that is hard for one model is hard for all."""
    heard = []
    for words, hard in zip(passages, hardness, strict=True):
        kinds = ([], generator.choices(WORDS), generator.choices(WORDS), generator.choices(WORDS, k=2))
        kept = words[8:] if generator.random() < loses else words
        heard.append(
            [new for word in kept for new in (generator.choice(kinds) if generator.random() < share * hard else [word])]
        )
    return heard


def recording(speaker, loses):
    said = [generator.choices(WORDS, k=25) for _ in range(20)]
    hardness = [speaker * generator.gammavariate(2, 0.5) for _ in said]
    shared = misheard(said, hardness, 0.08)
    texts = {
        "said": said,
        "original": misheard(shared, hardness, 0.025),
        "package": misheard(shared, hardness, 0.03, loses),
        "fair": misheard(said, hardness, 0.08),
    }
    return {name: " ".join(word for words in passages for word in words) for name, passages in texts.items()}


def rows(recordings, **yardstick):
    """The original's and the package's, against the reference or the referee that `yardstick` names."""

    def row(whose):
        for each in recordings:
            texts = {"reference": None} | {field: each[name] for field, name in yardstick.items()}
            about = {"audio": "", "audio_id": each["id"], "language": "und", "duration_s": 200, "latency_ms": None}
            yield scored(Utterance(hypothesis=each[whose], **texts, **about))

    before = list(row("original"))
    timed = TimedTranscript(hypothesis="", language=None, duration_s=200)
    pairs = zip(before, compared(before, list(row("package"))), strict=True)
    return before, [new.changed(places=places_between(old, new, timed, None)) for old, new in pairs]


def trial(loses):
    recordings = [recording(each, loses) | {"id": f"{generator.getrandbits(64):x}"} for each in HARDNESS]
    before, after = rows(recordings, reference="said")
    heard = {place.id: Answer(choice="neither", effect=place.effect) for each in after for place in each.places}
    yield "references", paired_change(before, after)
    for name, text in (("a fair referee", "fair"), ("one that copies the package", "package")):
        before, after = rows(recordings, referee_text=text)
        order = [each.id for each in in_order_of_asking([place for each in after for place in each.places])]
        for count in (0, 30, 60):
            answers = {key: heard[key] for key in order[:count]}
            answered = [
                each.changed(places=[p.changed(answer=answers.get(p.id)) for p in each.places]) for each in after
            ]
            yield f"{name}, {count} answers", estimated_change(before, answered, Referee(name="", is_related=False))


for title, loses in (("Small errors", 0), ("The package also loses a phrase in 3% of the passages", 0.03)):
    trials = [dict(trial(loses)) for _ in range(TRIALS)]
    truth = np.mean([each["references"].delta for each in trials])
    print(f"{title}: the true change is {100 * truth:+.2f} points")
    for name in trials[0]:
        low, high = np.array([each[name].ci95 for each in trials]).T
        bias = np.mean([each[name].delta for each in trials]) - truth
        covered = np.mean((low <= truth) & (truth <= high))
        width = np.mean(high - low)
        print(f"  {name:42} covers {covered:6.1%}, is {100 * width:.2f} wide, with a bias of {100 * bias:+.2f}")
