"""Each stretch of detected speech ends as words or as a notice, in order, and once. So for every family and fault."""

import dataclasses
import itertools
import random

import numpy as np
import pytest

import stt_workflows
from helpers import SPOKEN, silence, unzipped
from sounds import at_level
from stt_workflows.audio.reading import read_audio
from stt_workflows.cutting.chunk import whole_chunk
from stt_workflows.cutting.span import Span
from stt_workflows.hearing.request import Request
from stt_workflows.live.listener import Listener
from tones import PITCHES, load_toy, mishear, tones

LOSSES = ("untranscribed", "brief_sound", "invented")
FAMILIES = {
    "whisper": ("whisper-cpu", "0.1.0"),
    "whisper without word times": ("whisper-onnx", "format-1"),
    "parakeet": ("parakeet-openvino", "0.1.0"),
    "ctc": ("ctc-onnx", "0.1.0"),
}
SLACK_S = 0.05


def random_faults(seed):
    """At each hearing the model may be right, or write nothing, skip some words, or loop."""
    generator = random.Random(seed)

    def change(chunk, words, request):
        fault = generator.choice(["none", "none", "nothing", "skip", "skip", "loop"])
        if fault == "none" or not words:
            return words
        first = generator.randrange(len(words))
        if fault == "skip":
            return words[:first] + words[first + generator.randint(1, 8) :]
        if fault == "loop":
            unspoken = dataclasses.replace(words[first], start=words[first].end)
            return [*words[: first + 1], *[unspoken] * 9, *words[first + 1 :]]
        return []

    return change


def recording(parts, seed):
    generator = random.Random(seed)
    pauses = [silence(generator.choice([0.1, 0.6, 1.5, 3, 12])) for _ in parts]
    return np.concatenate([each for pair in zip(parts, pauses, strict=True) for each in pair])


def from_file(model, samples):
    """The segments, and the notices."""
    transcript = model.transcribe(samples, language="en", word_times=model.gives_word_times)
    return transcript.segments, transcript.notices


def from_live_audio(model, samples):
    listener = Listener(model, Request("en", word_times=model.gives_word_times), gives_updates=False)
    readings = []
    settle = listener._decoder.settle
    listener._decoder.settle = lambda reading: readings.append(reading) or settle(reading)
    captions = list(listener.captions([samples]))
    segments = [segment for reading in readings for segment in reading.segments]
    assert " ".join(caption.text for caption in captions).split() == " ".join(each.text for each in segments).split()
    return segments, [notice for reading in readings for notice in reading.notices]


def check(samples, segments, notices):
    words = [Span(each.start, each.end) for segment in segments for each in segment.words or [segment]]
    losses = [Span(notice.start, notice.end) for notice in notices if notice.kind in LOSSES]
    for stretch in whole_chunk(samples).stretches(shortest_pause_s=0.3):
        is_accounted_for = any(stretch.distance_to(span) <= 0 for span in words + losses)
        assert is_accounted_for or stretch.duration_s < 0.1 + SLACK_S, stretch
    for before, after in itertools.pairwise(words):
        assert before.start <= before.end <= after.start + 0.001
    for before, after in itertools.pairwise(losses):
        assert before.middle < after.start
    for word, loss in itertools.product(words, losses):
        assert word.start < loss.start + SLACK_S or word.end > loss.end - SLACK_S, (word, loss)


@pytest.mark.parametrize("heard_from", [from_file, from_live_audio])
@pytest.mark.parametrize("family", FAMILIES)
def test_with_toy_models_of_our_families(family, heard_from, tmp_path):
    name, release = FAMILIES[family]
    model = stt_workflows.load(unzipped(name, tmp_path, release))
    speech = read_audio(SPOKEN)
    for seed in range(3):
        mishear(model, random_faults(seed))
        samples = recording([speech, np.tile(speech, 2), speech[: len(speech) // 2], speech], seed)
        check(samples, *heard_from(model, samples))


@pytest.mark.parametrize("heard_from", [from_file, from_live_audio])
def test_with_whisper_on_real_sentences(cpu_package, clips, heard_from):
    model = stt_workflows.load(cpu_package)
    for seed in range(6):
        mishear(model, random_faults(seed))
        sentences = [at_level(read_audio(clip.audio)) for clip in random.Random(seed).sample(list(clips[:-1]), 6)]
        samples = recording(sentences, seed)
        check(samples, *heard_from(model, samples))


@pytest.mark.parametrize("heard_from", [from_file, from_live_audio])
def test_with_an_outside_family_whose_every_word_is_known(tmp_path, monkeypatch, heard_from):
    model = load_toy(tmp_path, monkeypatch)
    for seed in range(25):
        generator = random.Random(seed)
        names = itertools.cycle(PITCHES)
        sentences = [" ".join(itertools.islice(names, generator.randint(1, 14))) for _ in range(5)]
        samples = recording([tones(sentence) for sentence in sentences], seed)
        mishear(model, lambda chunk, words, request: words)
        true_words = [word for segment in heard_from(model, samples)[0] for word in segment.words]
        assert [word.text for word in true_words] == " ".join(sentences).split()

        mishear(model, random_faults(seed))
        segments, notices = heard_from(model, samples)
        check(samples, segments, notices)
        words = [word for segment in segments for word in segment.words]
        for true in true_words:
            here = [word.text for word in words if true.start < (word.start + word.end) / 2 < true.end]
            assert here in ([], [true.text])
