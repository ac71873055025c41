"""Stops `run` with a random signal at a random moment, and looks at the output folder and the processes.

    python benchmarks/killed_runs.py 50 whisper_cpu.json --model openai/whisper-tiny --limit 1

Half the moments are spread over the run. The others fall around the swap, just after the last file is written.
"""

import contextlib
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import psutil

from stt_workflows.building.runs.swap import STAGING
from stt_workflows.errors import InputError
from stt_workflows.model.folder import Model
from stt_workflows.model.integrity import check_every_file

MARK = "KILLED_RUNS"
SIGNALS = [signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT]


def survivors():
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            found += [process] * (MARK in process.environ())
    return found


def state_of(folder):
    try:
        check_every_file(Model.open(folder / "model"))
    except InputError as error:
        return f"BROKEN: {error}"
    return (folder / "model").stat().st_ino


def main(count, *arguments):
    generator, outcomes, longest_s = random.Random(0), Counter(), 0
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch) / "out"
        command = [sys.executable, "-m", "stt_workflows", "run", *arguments, "--output-dir", out]
        options = {"env": os.environ | {MARK: "1"}, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        for _ in range(2):  # the second is as quick as those that follow
            started = time.monotonic()
            subprocess.run(command, check=True, **options)
        whole_s = time.monotonic() - started
        for number in range(int(count)):
            before, run = state_of(out), subprocess.Popen(command, start_new_session=True, **options)
            while number % 2 and run.poll() is None and not (out / STAGING / "report.html").exists():
                time.sleep(0.0005)
            time.sleep(generator.uniform(0, 0.004 if number % 2 else whole_s))
            with contextlib.suppress(ProcessLookupError):
                generator.choice([os.kill, os.killpg])(run.pid, generator.choice(SIGNALS))
            run.wait()
            at_once, ended = state_of(out), time.monotonic()
            while survivors() and time.monotonic() < ended + 10:
                time.sleep(0.02)
            longest_s, after = max(longest_s, time.monotonic() - ended), state_of(out)
            broken = [each for each in (at_once, after) if isinstance(each, str)]
            package = broken[0] if broken else "the old package" if after == before else "the new package"
            outcomes[package, " ".join(sorted(os.listdir(out))), f"{len(survivors())} processes left"] += 1  # noqa: PTH208
    for outcome, times in outcomes.items():
        print(f"{times} times: {'; '.join(outcome)}")
    print(f"The last process was gone at most {longest_s:.1f} s after the run")


if __name__ == "__main__":
    main(*sys.argv[1:])
