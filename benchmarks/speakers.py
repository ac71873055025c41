"""Speaker labels: how often they are wrong, whether they leave the words alone, and what time and memory they take."""

import subprocess
import sys
import tempfile
import time
import wave
from pathlib import Path

import numpy as np

import stt_workflows
from conversations import clips_by_reader, conversation, sentences_by_reader, whole_conversation
from long_recordings import TRANSCRIBE
from material import HALVES, parser_for, recordings_of
from stt_workflows.audio.folders import audio_files
from stt_workflows.audio.reading import read_audio
from stt_workflows.audio.samples import RATE
from stt_workflows.building.evaluation.speaker_figures import speaker_figures
from stt_workflows.building.evaluation.speaker_scoring import labelled_words, speaker_errors
from stt_workflows.building.evaluation.spelling.normalisers import normaliser_for


def errors_in(model, samples, turns, speakers="auto"):
    transcript = model.transcribe(samples, language="en", speakers=speakers, word_times=True)
    return speaker_errors(turns, labelled_words(transcript), normaliser_for("en", "", "standard"))


def show(name, errors):
    figures = speaker_figures("", errors)
    low, high = figures.wrong_speaker_ci95
    cpwer = "" if figures.cpwer is None else f" cpWER is {figures.cpwer:.1%}."
    fewer = sum(each.speakers_found < each.speakers for each in errors)
    more = sum(each.speakers_found > each.speakers for each in errors)
    print(
        f"{name}: {figures.wrong_speaker:.1%} ({low:.1%} to {high:.1%}) of the words have the wrong speaker.{cpwer} "
        f"Of {len(errors)} recordings, {fewer} get too few speakers and {more} too many.",
        flush=True,
    )


def real(model, arguments):
    with_turns = [each for each in recordings_of(arguments.bench_dir, "hard") if each.turns]
    for condition in ("phone", "meeting"):
        own = [(read_audio(each.audio), each.turns) for each in with_turns if each.columns["condition"] == condition]
        show(f"{condition}, auto", [errors_in(model, *each) for each in own])
        show(f"{condition}, all as one speaker", [errors_in(model, *each, 1) for each in own])
        counts = [len({turn.speaker for turn in turns}) for _, turns in own]
        show(f"{condition}, N", [errors_in(model, *each, count) for each, count in zip(own, counts, strict=True)])


def joined(model, arguments):
    generator = np.random.default_rng(1)
    clips = clips_by_reader(arguments.bench_dir, arguments.half)
    counts = [2, 3, 4, 5, 6] * (arguments.conversations // 5)
    made = (conversation(generator, clips, count, count * generator.uniform(15, 40)) for count in counts)
    show("joined conversations", [errors_in(model, *each) for each in made])


def long(model, arguments):
    samples, turns = whole_conversation(np.random.default_rng(1), sentences_by_reader(arguments.bench_dir, model))
    errors = errors_in(model, samples, turns)
    print(
        f"{len(samples) / RATE / 60:.0f} min of {errors.speakers} readers: {errors.speakers_found} found, "
        f"and {errors.wrong_words / errors.words:.1%} of the words have the wrong speaker.",
        flush=True,
    )


def readers(model, arguments):
    for file in audio_files(arguments.bench_dir / "speech" / "longform"):
        labelled = model.transcribe(file, speakers="auto")
        found = len({segment.speaker for segment in labelled.segments})
        words = "the same" if labelled.text == model.transcribe(file).text else "OTHER"
        print(f"{file.name}: {found} speakers, and {words} words as without labels.", flush=True)


def cost(model, arguments):
    sets = {
        "long audiobooks": recordings_of(arguments.bench_dir, "long"),
        "calls and meetings": [each for each in recordings_of(arguments.bench_dir, "hard") if each.turns],
    }
    for name, recordings in sets.items():
        clips = [read_audio(each.audio) for each in recordings]
        model.transcribe(clips[0][: 30 * RATE], speakers="auto")
        seconds = {None: [0.0] * arguments.rounds, "auto": [0.0] * arguments.rounds}
        for number in range(arguments.rounds):
            for clip in clips:
                for speakers in list(seconds)[:: -1 if number % 2 else 1]:
                    started = time.perf_counter()
                    model.transcribe(clip, language="en", speakers=speakers)
                    seconds[speakers][number] += time.perf_counter() - started
        added = np.divide(seconds["auto"], seconds[None]) - 1
        print(f"{name}: labels add {added.mean():.0%} ({added.min():.0%} to {added.max():.0%}).", flush=True)


def growth(_, arguments):
    clips = clips_by_reader(arguments.bench_dir, arguments.half)
    for minutes in (20, 200):
        samples, _ = conversation(np.random.default_rng(1), clips, 4, 60 * minutes)
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch, "long.wav")
            with wave.open(str(path), "wb") as audio:
                audio.setparams((1, 2, RATE, 0, "NONE", ""))
                audio.writeframes((np.clip(samples, -1, 1) * 32767).astype("<i2").tobytes())
            options = ["--format", "rttm", "--language", "en", "--threads", str(arguments.threads)]
            command = [sys.executable, "-c", TRANSCRIBE, arguments.package, path, *options]
            started = time.perf_counter()
            done = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
            taken_s = time.perf_counter() - started
        found = len({line.split()[7] for line in done.stdout.splitlines()})
        print(f"{minutes} min of 4 speakers: {found} found, in {taken_s:.1f} s and {done.stderr.split()[-1]} MiB.")


def main():
    parts = {part.__name__: part for part in (real, joined, long, readers, cost, growth)}
    parser = parser_for(__doc__)
    parser.add_argument("package", type=Path)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--half", choices=HALVES, default="held-out", help="of the readers in joined conversations")
    parser.add_argument("--conversations", type=int, default=100)
    parser.add_argument("--rounds", type=int, default=4)
    arguments = parser.parse_args()
    model = stt_workflows.load(arguments.package, threads=arguments.threads)
    for name in arguments.parts:
        parts[name](model, arguments)


if __name__ == "__main__":
    main()
