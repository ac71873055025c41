"""How often a package loses a whole sentence, misplaces a word, or gives nothing for a short clip.

    python benchmarks/lost_speech.py PACKAGE

Each recording joins six LibriSpeech sentences with pauses of 0.5 to 3 s, over faint hiss. It counts the sentences of
which the package gets 60% of the words when it hears them alone, and under 40% in the recording. Such a sentence is
"misheard" if other words stand in its place, and otherwise "lost".
"""

import logging
import random
from collections import Counter
from dataclasses import dataclass

import numpy as np
from rapidfuzz.distance import Levenshtein

import stt_workflows
from material import parser_for, recordings_of
from stt_workflows.audio.reading import read_audio
from stt_workflows.audio.samples import RATE
from stt_workflows.building.evaluation.spelling.normalisers import normaliser_for

LONGEST_SENTENCE_S = 16
MOST_OUTSIDE_S = 0.5
split = normaliser_for("en", "").split


@dataclass
class Sentence:
    samples: np.ndarray
    words: list[str]
    is_heard_alone: bool


def hiss(length, seed):
    return (np.random.default_rng(seed).standard_normal(length) * 3e-4).astype(np.float32)


def matches(expected, found, shortest_run=1):
    """The indices of each pair of words that agree."""
    for block in Levenshtein.editops(expected, found).as_matching_blocks():
        if block.size >= shortest_run:
            yield from zip(range(block.a, block.a + block.size), range(block.b, block.b + block.size), strict=True)


def sentence_of(model, recording):
    samples = read_audio(recording.audio)
    words = split(recording.reference)
    right = list(matches(words, split(model.transcribe(samples, language="en").text)))
    return Sentence(samples, words, len(right) >= 0.6 * len(words))


def faults_in_recording(model, sentences, seed):
    generator = random.Random(seed)
    chosen = generator.sample(sentences, 6)
    parts = []
    spans_s = []
    for sentence in chosen:
        start_s = sum(len(part) for part in parts) / RATE
        spans_s.append((start_s, start_s + len(sentence.samples) / RATE))
        pause_s = 3 if generator.random() < 1 / 3 else generator.uniform(0.5, 3)
        parts += [sentence.samples, np.zeros(round(pause_s * RATE), np.float32)]
    samples = np.concatenate(parts)
    transcript = model.transcribe(samples + hiss(len(samples), seed), language="en", word_times=True)

    timed = [word for segment in transcript.segments for word in segment.words]
    found = [(text, word) for word in timed for text in split(word.text)]
    expected = [(text, number) for number, sentence in enumerate(chosen) for text in sentence.words]

    def is_outside(word, number):
        start_s, end_s = spans_s[number]
        return word.start < start_s - MOST_OUTSIDE_S or word.end > end_s + MOST_OUTSIDE_S

    texts = ([text for text, _ in expected], [text for text, _ in found])
    misplaced = {word for word in timed if all(is_outside(word, number) for number in range(6))}
    for expected_index, found_index in matches(*texts, shortest_run=2):  # a lone "you" may be another sentence's
        word = found[found_index][1]
        if is_outside(word, expected[expected_index][1]):
            misplaced.add(word)
    for word in misplaced:
        print(f"Recording {seed} has {word}, and its sentences lie at {np.round(spans_s, 1).tolist()}")

    faults = Counter(misplaced=len(misplaced))
    right = Counter(expected[expected_index][1] for expected_index, _ in matches(*texts))
    for number, sentence in enumerate(chosen):
        least_words = 0.4 * len(sentence.words)
        if sentence.is_heard_alone and right[number] < least_words:
            start_s, end_s = spans_s[number]
            in_its_place = [word.text for word in timed if start_s <= word.start < end_s]
            faults["lost" if len(in_its_place) < least_words else "misheard"] += 1
            print(f"Recording {seed} has {in_its_place} for {sentence.words}; notices: {transcript.notices}")
    return faults


def empty_short_clips(model, sentences):
    """The first 0.9 to 2.6 s of a sentence, with hiss after it, and for half of them before it too."""
    generator = random.Random(0)
    empty = 0
    for seed, sentence in enumerate(sentences):
        speech = sentence.samples[: round(generator.uniform(0.9, 2.6) * RATE)]
        before = hiss(generator.choice([0, RATE]), seed)
        after = hiss(round(generator.uniform(1, 1.8) * RATE), seed)
        if not model.transcribe(np.concatenate([before, speech, after]), language="en").text:
            empty += 1
    return empty


if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.add_argument("package")
    parser.add_argument("--recordings", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=2000)
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    model = stt_workflows.load(arguments.package, threads=arguments.threads)
    sentences = [sentence_of(model, recording) for recording in recordings_of(arguments.bench_dir, "short")]
    sentences = [each for each in sentences if len(each.samples) < LONGEST_SENTENCE_S * RATE]
    faults = Counter()
    for seed in range(arguments.first_seed, arguments.first_seed + arguments.recordings):
        faults.update(faults_in_recording(model, sentences, seed))
    print(f"{arguments.recordings} recordings: {faults['lost']} sentences lost, {faults['misheard']} misheard")
    print(f"{faults['misplaced']} words lie over {MOST_OUTSIDE_S} s outside their sentence")
    print(f"120 short clips: {empty_short_clips(model, sentences[:120])} empty")
