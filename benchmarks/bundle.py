"""Times a bundle beside the package that it holds, in turns: its start, and a long recording."""

import statistics
import subprocess
import sys
import tempfile
import time
import wave
from pathlib import Path

from material import parser_for, recordings_of
from stt_workflows.audio.reading import read_audio
from stt_workflows.plugin import RATE

_ROUNDS = 7


def as_wav(samples, path):
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes((samples.clip(-1, 1) * 32767).astype("<i2").tobytes())
    return path


def timed(command):
    started = time.perf_counter()
    text = subprocess.run(command, capture_output=True, check=True).stdout
    return time.perf_counter() - started, text


def main():
    parser = parser_for(__doc__)
    parser.add_argument("bundle", type=Path)
    arguments = parser.parse_args()
    bundled = [arguments.bundle / "stt-workflows", "transcribe"]
    in_python = [sys.executable, "-m", "stt_workflows", "transcribe", arguments.bundle / "model"]
    long = read_audio(recordings_of(arguments.bench_dir, "long")[0].audio)
    with tempfile.TemporaryDirectory() as scratch:
        for name, samples in (("Three seconds", long[: 3 * RATE]), (f"{len(long) / RATE:.0f} seconds", long)):
            options = [as_wav(samples, Path(scratch, "speech.wav")), "--threads", str(arguments.threads)]
            rounds = [(timed([*bundled, *options]), timed([*in_python, *options])) for _ in range(_ROUNDS)]
            bundle_s = statistics.median(bundle[0] for bundle, _ in rounds)
            speed = statistics.median(package[0] / bundle[0] for bundle, package in rounds)
            is_same = all(bundle[1] == package[1] for bundle, package in rounds)
            print(f"{name}: {bundle_s:.2f} s from start to end, {speed:.2f} times the speed, same text: {is_same}")


if __name__ == "__main__":
    main()
