"""Live captions on read speech joined by pauses, on calls and on noise, beside whisper_streaming's method.

    python benchmarks/live.py PACKAGE --sets read phone beds [--real-time] [--peer CTRANSLATE2_FOLDER]
    python benchmarks/live.py PACKAGE --hour

For read speech the delays count from where each clip's level rises and falls, which owes nothing to our detector.
The calls have no times, so there they count from the detector's.
"""

import itertools
import json
import logging
from pathlib import Path

import numpy as np
import psutil

import stt_workflows
from live_peer import LocalAgreement
from material import parser_for, recordings_of
from stt_workflows.audio.reading import read_audio
from stt_workflows.audio.samples import RATE
from stt_workflows.building.evaluation.replay import Feeder, delays, timed_captions, words_taken_back
from stt_workflows.building.evaluation.scoring import word_errors
from stt_workflows.cutting.endpointer import PAUSE_S
from stt_workflows.cutting.levels import frame_power
from stt_workflows.cutting.speech_detector import detect_speech
from stt_workflows.hearing.request import Request

BELOW_THE_LOUDEST_DB = 25


def joined(recordings):
    """The samples, the text, and from when to when each clip is audible."""
    generator, pieces, spans, at_s = np.random.default_rng(0), [], [], 0
    for each in recordings:
        samples = read_audio(each.audio)
        levels = 10 * np.log10(frame_power(np.diff(samples)) + frame_power(samples[1:]) + 1e-12)
        audible = np.flatnonzero(levels > np.percentile(levels, 98) - BELOW_THE_LOUDEST_DB) / 50
        spans.append((at_s + audible[0], at_s + audible[-1] + 0.02))
        pieces += [samples, generator.normal(0, 1e-4, round(RATE * generator.uniform(0.8, 1.6))).astype(np.float32)]
        at_s += (len(pieces[-2]) + len(pieces[-1])) / RATE
    return np.concatenate(pieces), " ".join(each.reference for each in recordings), spans


def material(arguments, name):
    wild = arguments.bench_dir / "speech/wild"
    if name == "read":
        return [joined(recordings_of(arguments.bench_dir, "short", arguments.limit))]
    if name == "beds":
        return [(read_audio(path), path.stem, None) for path in sorted((wild / "beds").iterdir())]
    rows = map(json.loads, (wild / "manifest.jsonl").read_text("utf-8").splitlines())
    rows = [row for row in rows if row["condition"] == name][: arguments.limit]
    return [(read_audio(wild / row["audio_filepath"]), row["text"], None) for row in rows]


def detected_spans(samples):
    times = np.flatnonzero(detect_speech(samples) > 0.5) / 50
    groups = np.split(times, np.flatnonzero(np.diff(times) > 2 * PAUSE_S) + 1)
    return [(each[0], each[-1] + 0.02) for each in groups if len(each) > 10]


def delays_against(spans, timed):
    first, final = [], []
    for start, end in spans:
        own = [
            (at_s, each) for at_s, each in timed if each.text and start < each.end and each.start < end and at_s > start
        ]
        first += [at_s - start for at_s, _ in own[:1]]
        final += [at_s - end for at_s, each in own if each.final][-1:]
    return first, final


def quantiles(values):
    return "{:.2f} / {:.2f} s".format(*np.percentile(values, [50, 95])) if values else "none"


def measure(arguments, name, live, offline):
    first, final, sums = [], [], np.zeros(6)
    for samples, reference, spans in material(arguments, name):
        feeder = Feeder([samples], skips=not arguments.real_time)
        timed, cpu_s = live(feeder), feeder.cpu_s
        captions = [each for _, each in timed]
        text = " ".join(each.text for each in captions if each.final)
        if name == "beds":
            shown = [each.text for each in captions if each.text]
            print(
                f"{reference}: {len(shown)} captions, final {text.strip()[:60]!r}; {cpu_s / feeder.fed_s:.1%} of a core"
            )
            continue
        own = delays_against(spans or detected_spans(samples), timed)
        first, final = first + own[0], final + own[1]
        sums += [*counts(reference, captions, offline(samples)), cpu_s, feeder.fed_s]
    if name != "beds":
        print(summary(name, first, final, sums), flush=True)


def counts(reference, captions, offline_text):
    text = " ".join(each.text for each in captions if each.final)
    return (
        *word_errors(reference, text, "en"),
        word_errors(reference, offline_text, "en")[0],
        words_taken_back(captions),
    )


def summary(name, first, final, sums):
    live_errors, words, offline_errors, taken_back, cpu_s, fed_s = sums
    return (
        f"{name}: {len(final)} ends, {words:.0f} words; final {quantiles(final)}; first words {quantiles(first)}; "
        f"WER {live_errors / words:.1%} live, {offline_errors / words:.1%} offline; "
        f"taken back {taken_back / words:.0%}; {cpu_s / fed_s:.0%} of a core"
    )


def an_hour(arguments, live, offline):
    """All the read speech, again and again. Its first round gives the other figures too."""
    samples, reference, spans = joined(recordings_of(arguments.bench_dir, "short"))
    samples = np.pad(samples, (0, -len(samples) % RATE))
    seconds = itertools.cycle(np.split(samples, len(samples) // RATE))
    memory = []

    def blocks():
        for second in range(3600):
            if second % 600 == 599:
                memory.append(psutil.Process().memory_info().rss >> 20)
            yield next(seconds)

    timed, cpu_s = live(feeder := Feeder(blocks(), skips=not arguments.real_time)), feeder.cpu_s
    for part, mib in enumerate(memory):
        final = delays([pair for pair in timed if pair[1].start // 600 == part])[1]
        print(f"To minute {10 * part + 10}: final {quantiles(final)}; {mib} MiB")
    print(f"{sum(each.flag == 'dropped' for _, each in timed)} utterances were dropped")
    once = [pair for pair in timed if pair[1].end < len(samples) / RATE]
    captions = [each for _, each in once]
    sums = [*counts(reference, captions, offline(samples)), cpu_s, feeder.fed_s]
    print(summary("read", *delays_against(spans, once), sums))


def main():
    parser = parser_for(__doc__)
    parser.add_argument("package", type=Path)
    parser.add_argument("--sets", nargs="*", default=[], choices=("read", "phone", "meeting", "consultation", "beds"))
    parser.add_argument("--limit", type=int, default=40, help="recordings of each set")
    parser.add_argument("--real-time", action="store_true", help="wait for each block, where the clock would jump")
    parser.add_argument("--hour", action="store_true")
    parser.add_argument(
        "--peer", metavar="FOLDER", help="measure faster-whisper with this model, in place of the package"
    )
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    if arguments.peer:
        peer = LocalAgreement(arguments.peer, arguments.threads)
        live, offline = peer.timed_captions, peer.offline
    else:
        model = stt_workflows.load(arguments.package, threads=arguments.threads)

        def live(feeder):
            return timed_captions(model, feeder, Request(language="en"))

        def offline(samples):
            return model.transcribe(samples, language="en").text

    for name in arguments.sets:
        measure(arguments, name, live, offline)
    if arguments.hour:
        an_hour(arguments, live, offline)


if __name__ == "__main__":
    main()
