"""From process start to the text of a 5 s clip, beside a script that uses OpenVINO GenAI; and two quick commands."""

import statistics
import subprocess
import sys
import time
from pathlib import Path

from material import parser_for, recordings_of
from stt_workflows.audio.reading import declared_duration_s

GENAI_SCRIPT = """
import sys, openvino_genai, soundfile
pipeline = openvino_genai.WhisperPipeline(sys.argv[1], "CPU", INFERENCE_NUM_THREADS=int(sys.argv[3]))
print(pipeline.generate(soundfile.read(sys.argv[2], dtype="float32")[0], language="<|en|>", task="transcribe"))
"""


def main():
    parser = parser_for(__doc__)
    parser.add_argument("package", type=Path)
    parser.add_argument("genai_folder", type=Path, help="an optimum-intel export of the same checkpoint")
    parser.add_argument("--peers-python", default=sys.executable, help="a Python with openvino-genai and soundfile")
    arguments = parser.parse_args()
    clip = min(
        (each.audio for each in recordings_of(arguments.bench_dir, "short", 40)),
        key=lambda path: abs(declared_duration_s(path) - 5),
    )
    ours, threads = [sys.executable, "-m", "stt_workflows"], str(arguments.threads)
    commands = {
        "transcribe": [*ours, "transcribe", arguments.package, clip, "--language", "en", "--threads", threads],
        "OpenVINO GenAI": [arguments.peers_python, "-c", GENAI_SCRIPT, arguments.genai_folder, clip, threads],
        "--help": [*ours, "--help"],
        "validate": [*ours, "validate", "whisper_npu.json"],
    }
    seconds = {name: [] for name in commands}
    for _ in range(6):
        for name, command in commands.items():
            started = time.perf_counter()
            subprocess.run(command, check=True, capture_output=True)
            seconds[name].append(time.perf_counter() - started)
    for name, (_, *warm) in seconds.items():
        print(f"{name:16}{statistics.median(warm):.2f} s ({min(warm):.2f} to {max(warm):.2f})")


if __name__ == "__main__":
    main()
