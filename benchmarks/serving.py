"""What the server adds to `transcribe`, how it answers beside a long file, and its memory under load."""

import re
import subprocess
import sys
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import openai
import psutil

import stt_workflows
from material import parser_for, recordings_of
from stt_workflows.audio.reading import declared_duration_s


def seconds(function, *arguments, **options):
    started = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - started


def measure(arguments, server, address):
    client = openai.OpenAI(base_url=f"{address}/v1", api_key="none", max_retries=0)
    local = stt_workflows.load(arguments.package, threads=arguments.threads)
    paths = [each.audio for each in recordings_of(arguments.bench_dir, "short", arguments.limit)]

    def ask(path, **options):
        return client.audio.transcriptions.create(model="any", file=path, language="en", **options)

    for _ in ("warm-up", "measurement"):
        pairs = [(seconds(local.transcribe, path, language="en"), seconds(ask, path)) for path in paths]
    direct_s, served_s = map(sum, zip(*pairs, strict=True))
    print(f"The server adds {served_s / direct_s - 1:.1%} on {len(paths)} clips.")

    paths.sort(key=lambda path: abs(declared_duration_s(path) - 3))
    with ask(arguments.bench_dir / "speech/longform/audio/7367-86737.opus", stream=True):
        health_s, clip_s = [], []
        for _ in range(5):
            health_s += [seconds(lambda: urllib.request.urlopen(f"{address}/health").read()) for _ in range(40)]
            clip_s.append(seconds(ask, paths[0]))
    print(
        f"Beside a 25-minute file, at worst: health in {1000 * max(health_s):.0f} ms, a 3 s clip in {max(clip_s):.1f} "
        "s."
    )

    expected, wrong, memory = [ask(path).text for path in paths[:4]], 0, []
    with ThreadPoolExecutor(4) as pool:
        for _ in range(50):
            wrong += [answer.text for answer in pool.map(ask, paths[:4])] != expected
            memory.append(psutil.Process(server.pid).memory_info().rss >> 20)
    print(f"50 rounds of 4 callers: {wrong} wrong; MiB after every tenth: {memory[9::10]}")


def main():
    parser = parser_for(__doc__)
    parser.add_argument("package", type=Path)
    parser.add_argument("--limit", type=int, default=40)
    arguments = parser.parse_args()
    command = [sys.executable, "-m", "stt_workflows", "serve", arguments.package, "--port", "0"]
    with subprocess.Popen([*command, "--threads", str(arguments.threads)], stdout=subprocess.PIPE, text=True) as server:
        try:
            measure(arguments, server, re.search(r"http://\S+", server.stdout.readline())[0])
        finally:
            server.kill()


if __name__ == "__main__":
    main()
