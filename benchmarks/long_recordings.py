"""Time and peak memory of `transcribe` for ten minutes and for hours, and whether subtitles keep time."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av
import numpy as np
import srt

from material import parser_for, recordings_of
from stt_workflows.audio.reading import read_audio
from stt_workflows.audio.samples import RATE

TRANSCRIBE = """
import sys
from stt_workflows.cli.main import main
from stt_workflows.building.evaluation.machine import peak_rss_mib
main(["transcribe", *sys.argv[1:]])
print(round(peak_rss_mib()), file=sys.stderr)
"""


def write_minutes(path, speech, minutes):
    """At 44.1 kHz. Every minute opens with `speech`, and is silent after it."""
    minute = np.pad(speech, (0, 60 * RATE - len(speech)))
    with av.open(str(path), "w") as container:
        stream = container.add_stream("flac", 44_100, layout="mono")
        for _ in range(minutes):
            frame = av.AudioFrame.from_ndarray(minute[None], "flt", "mono")
            frame.sample_rate = RATE
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))


def main():
    parser = parser_for(__doc__)
    parser.add_argument("package", type=Path)
    parser.add_argument("--minutes", type=int, nargs="+", default=[10, 180])
    parser.add_argument("--speech-s", type=float, default=25, help="in each minute")
    arguments = parser.parse_args()
    speech = read_audio(
        recordings_of(arguments.bench_dir, "long")[0].audio, offset_s=0.4, duration_s=arguments.speech_s
    )
    for minutes in arguments.minutes:
        with tempfile.TemporaryDirectory() as scratch:
            write_minutes(path := Path(scratch, "long.flac"), speech, minutes)
            options = ["--format", "srt", "--language", "en", "--threads", str(arguments.threads)]
            started = time.perf_counter()
            done = subprocess.run(
                [sys.executable, "-c", TRANSCRIBE, arguments.package, path, *options],
                capture_output=True,
                encoding="utf-8",
                check=True,
            )
        starts = np.array([cue.start.total_seconds() for cue in srt.parse(done.stdout)])
        worst_s = max(np.abs(starts - 60 * minute).min() for minute in range(minutes))
        print(
            f"{minutes} min: {(time.perf_counter() - started) / minutes:.2f} s for each minute, "
            f"{done.stderr.split()[-1]} MiB; "
            f"every minute's first cue is within {worst_s:.2f} s"
        )


if __name__ == "__main__":
    main()
