"""How much of a package's time more threads cannot share, and the bound that this sets (Amdahl's law)."""

import time
from pathlib import Path

import stt_workflows
from material import WORKS, parser_for, recordings_of
from stt_backends.native.library import chosen_library
from stt_workflows.audio.reading import read_audio

SHARED_KERNELS = "linear feed_forward normalise_in_place depthwise remember attend decode screen".split()


class KernelClock:
    def __init__(self):
        self.seconds = 0
        self.is_on = False
        calls = chosen_library().call
        for name in SHARED_KERNELS:
            setattr(calls, name, self._timed(getattr(calls, name)))

    def _timed(self, kernel):
        def timed(*arguments):
            started = time.perf_counter()
            kernel(*arguments)
            if self.is_on:
                self.seconds += time.perf_counter() - started

        return timed


def seconds_for(recogniser, samples):
    started = time.perf_counter()
    recogniser.transcribe(samples, language="en")
    return time.perf_counter() - started


def main():
    parser = parser_for(__doc__)
    parser.add_argument("package", type=Path)
    parser.add_argument("--work", choices=WORKS, default="short")
    parser.add_argument("--limit", type=int, default=40)
    arguments = parser.parse_args()
    audio = [read_audio(each.audio) for each in recordings_of(arguments.bench_dir, arguments.work, arguments.limit)]
    one, several = (stt_workflows.load(arguments.package, threads=count) for count in (1, arguments.threads))
    for recogniser in (one, several):
        recogniser.run_sample()

    clock = KernelClock()
    one_s = 0
    several_s = 0
    for samples in audio:
        clock.is_on = True
        one_s += seconds_for(one, samples)
        clock.is_on = False
        several_s += seconds_for(several, samples)
    serial = 1 - clock.seconds / one_s
    print(f"On one thread, {serial:.0%} of the time is outside the kernels that threads share.")
    print(f"{arguments.threads} threads are {one_s / several_s:.2f} times as fast as one.")
    for count in (2, 4, 8):
        print(f"With nothing overlapped, {count} are at most {1 / (serial + (1 - serial) / count):.1f} times as fast.")


if __name__ == "__main__":
    main()
