"""Twenty clients mix good clips, mutated files, hours of silence and dropped connections against one server.

It says whether every good clip got its own text, how long those waited, and the server's memory in each minute.
"""

import asyncio
import contextlib
import io
import random
import re
import statistics
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import av
import grpc
import httpx
import numpy as np
import psutil
from tritonclient.grpc import service_pb2 as messages

import stt_workflows
from material import parser_for, recordings_of
from mutations import FORMS, encoded, mutated_bytes
from stt_workflows.audio.reading import read_audio

ROUTE, INFER, KEY = "/v1/audio/transcriptions", "/inference.GRPCInferenceService/ModelInfer", "benchmark"


def hours_of_silence(hours):
    """As FLAC with no length in its header."""
    file = io.BytesIO()
    with av.open(file, "w", "flac") as container:
        stream = container.add_stream("flac", 8000, layout="mono")
        for _ in range(60 * hours):
            frame = av.AudioFrame.from_ndarray(np.zeros((1, 60 * 8000), np.int16), "s16", "mono")
            frame.sample_rate = 8000
            container.mux(stream.encode(frame))
    content = bytearray(file.getvalue())
    content[22:26] = bytes(4)
    return bytes(content)


class Clients:
    def __init__(self, address, good, originals):
        self.address, self.good, self.originals, self.silence = address, good, originals, hours_of_silence(2)
        self.counts, self.waits_s = Counter(), []

    async def run(self, seed, until):
        generator, headers = random.Random(seed), {"Authorization": f"Bearer {KEY}"}
        async with httpx.AsyncClient(base_url=f"http://{self.address}", headers=headers, trust_env=False) as http:
            while time.monotonic() < until:
                kind = generator.choice(["good"] * 12 + ["mutated"] * 12 + ["left", "half"] * 3 + ["silence"])
                self.counts[kind, await getattr(self, f"_{kind}")(http, generator)] += 1

    async def _post(self, http, content, **fields):
        return await http.post(ROUTE, files={"file": content}, data=fields, timeout=None)

    async def _good(self, http, generator):
        (content, text), started = generator.choice(self.good), time.monotonic()
        if (reply := await self._post(http, content)).status_code != 200:
            return reply.status_code
        self.waits_s.append(time.monotonic() - started)
        return "its own text" if reply.json()["text"] == text else "ANOTHER TEXT"

    async def _mutated(self, http, generator):
        return (await self._post(http, mutated_bytes(generator.choice(self.originals), generator))).status_code

    async def _silence(self, http, generator):
        return (await self._post(http, self.silence)).status_code

    async def _left(self, http, generator):
        stream = generator.choice(["true", "false"])
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(generator.uniform(0.01, 2)):
                return (await self._post(http, self.silence, stream=stream)).status_code
        return "left"

    async def _half(self, http, generator):
        _, writer = await asyncio.open_connection(*self.address.split(":"))
        head = f"POST {ROUTE} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {KEY}\r\nContent-Length: 9000000\r\n"
        part = 'Content-Type: multipart/form-data; boundary=b\r\n\r\n--b\r\nContent-Disposition: form-data; name="file"'
        writer.write(f'{head}{part}; filename="a"\r\n\r\n'.encode() + bytes(generator.randrange(3_000_000)))
        await asyncio.sleep(generator.random())
        writer.transport.abort()
        return "left"


async def without_the_key(address):
    """Five calls of 190 MiB at once."""
    request = messages.ModelInferRequest(raw_input_contents=[bytes(190 << 20)]).SerializeToString()
    async with grpc.aio.insecure_channel(address) as channel:
        refusals = await asyncio.gather(
            *(channel.unary_unary(INFER)(request) for _ in range(5)), return_exceptions=True
        )
    return Counter(each.code().name for each in refusals)


async def measure(arguments, server, rest, rpc, good):
    memory, samples = psutil.Process(server.pid), []

    async def watch():
        while True:
            samples.append((time.monotonic(), memory.memory_info().rss / 2**20))
            await asyncio.sleep(0.05)

    watcher = asyncio.create_task(watch())
    print(dict(await without_the_key(rpc)), f"from {samples[0][1]:.0f} MiB to at most {max(m for _, m in samples):.0f}")
    clients = Clients(rest, good, [encoded(read_audio(good[0][0])[:80_000], *form) for form in FORMS])
    started = time.monotonic()
    await asyncio.gather(*(clients.run(seed, started + 60 * arguments.minutes) for seed in range(20)))
    watcher.cancel()
    for (kind, outcome), count in sorted(clients.counts.items(), key=str):
        print(f"{kind}: {count} times {outcome}")
    print(f"A good clip waited {statistics.median(clients.waits_s):.1f} s, and at most {max(clients.waits_s):.1f}")
    minutes = [[mib for at, mib in samples if (at - started) // 60 == minute] for minute in range(arguments.minutes)]
    print("Median MiB in each minute:", *(round(statistics.median(each)) for each in minutes))
    print("Peak MiB in each minute:", *(round(max(each)) for each in minutes))


def main():
    parser = parser_for(__doc__)
    parser.add_argument("package", type=Path)
    parser.add_argument("--minutes", type=int, default=10)
    arguments = parser.parse_args()
    local = stt_workflows.load(arguments.package, threads=arguments.threads)
    files = [each.audio.read_bytes() for each in recordings_of(arguments.bench_dir, "short", 30)]
    good = [(content, local.transcribe(content).text) for content in files]
    command = [sys.executable, "-m", "stt_workflows", "serve", arguments.package, "--port", "0", "--api-key", KEY]
    command += ["--threads", str(arguments.threads), "--max-queue", "32"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            asyncio.run(measure(arguments, server, *re.findall(r"127\.0\.0\.1:\d+", server.stdout.readline()), good))
        finally:
            server.terminate()
    print(f"On SIGTERM it ended with status {server.returncode}")


if __name__ == "__main__":
    main()
