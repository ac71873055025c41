"""Feeds mutated input to our readers, in a process that is watched for crashes, hangs and its memory.

    python benchmarks/fuzz.py PACKAGE --audio 2000 --packages 500 --workflows 2000 --kserve 2000

The status is 1 after a traceback, a crash, a hang, a peak over 1 GiB, or another text from a package that has hashes.
Times are only reported.
"""

import argparse
import base64
import functools
import json
import logging
import multiprocessing
import random
import shutil
import struct
import sys
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path

import stt_workflows
from mutations import FORMS, encoded, mutate_package, mutated_bytes, mutated_json
from stt_workflows.audio.reading import read_audio
from stt_workflows.building.evaluation.machine import peak_rss_mib
from stt_workflows.building.workflow.loading import load_workflow
from stt_workflows.building.workflow.parsing import parse, shipped_workflows
from stt_workflows.resources import resource_folder
from stt_workflows.serve import kserve, kserve_rest
from stt_workflows.serve.service import RefusalError

KINDS = ("audio", "packages", "workflows", "kserve")
MOST_MIB, HANG_S = 1024, 120
FAULTS = ("traceback", "crash", "hang", "over 1 GiB", "another text")


class Targets:
    """Each method takes a generator, and gives the work on a mutated input and on a clean one."""

    def __init__(self, package, scratch):
        self.package, self.scratch = Path(shutil.copytree(package, scratch / "package", dirs_exist_ok=True)), scratch
        self.speech = read_audio(resource_folder("sample") / "evaluation/02-cori.opus")
        self.model = functools.cache(lambda: stt_workflows.load(package))
        self.clean_file = functools.cache(lambda form: encoded(self.speech, *form))
        self.clean_transcript = functools.cache(lambda form: self.model().transcribe(self.clean_file(form)))
        self.clean_text = functools.cache(lambda: self.model().transcribe(self.speech).text)
        self.undo = None

    def audio(self, generator):
        form = generator.choice(FORMS)
        content, clean = mutated_bytes(self.clean_file(form), generator), self.clean_transcript(form)

        def work():
            found = self.model().transcribe(content)
            if any(each.is_warning for each in found.notices):
                return "a transcript with a warning"
            if found.text == clean.text:
                return "the same text"
            return f"no warning, though {'shorter' if found.duration < clean.duration - 0.5 else 'changed'}: {form[:2]}"

        return form, work, lambda: self.model().transcribe(self.clean_file(form))

    def packages(self, generator):
        if self.undo:
            self.undo[0].unlink(missing_ok=True)
            self.undo[0].write_bytes(self.undo[1])
        has_hashes, expected = bool(self.model().model.manifest.hashes), self.clean_text()
        self.undo = mutate_package(self.package, generator)

        def work():
            found = stt_workflows.load(self.package).transcribe(self.speech)
            return "the same text" if found.text == expected else "another text" if has_hashes else "changed, unhashed"

        return None, work, lambda: stt_workflows.load(self.model().model.folder).transcribe(self.speech)

    def workflows(self, generator):
        name = generator.choice(["whisper_search.json", "whisper_npu.json", "wav2vec2_npu.json", "whisper_ovms.json"])
        content = json.dumps(parse(shipped_workflows()[name])[0]).encode()
        (path := self.scratch / "workflow.json").write_bytes(mutated_json(content, generator))
        return name, lambda: load_workflow(path) and "valid", lambda: load_workflow(name)

    def kserve(self, generator):
        tensor, file = kserve.tensor(kserve.INPUT), b"RIFF" * 50
        is_binary = generator.random() < 0.7
        tensor |= (
            {"parameters": {"binary_data_size": 204}} if is_binary else {"data": [base64.b64encode(file).decode()]}
        )
        head = json.dumps(
            {"inputs": [tensor], "outputs": [{"name": "text"}], "parameters": {"language": "en"}}
        ).encode()
        tail = (struct.pack("<I", len(file)) + file) * is_binary
        changed = mutated_json(head, generator) if generator.random() < 0.6 else head
        body = changed + (mutated_bytes(tail, generator) if changed == head else tail)
        length = generator.choice([str(len(changed))] * 8 + [None, "0", "-1", "9" * 11, "x", "\u0663"])
        return None, lambda: kserve.options_from(kserve_rest.parse(body, length)[0].parameters) and "valid", None


def timed(work):
    started = time.perf_counter()
    return work(), time.perf_counter() - started


def child(pipe, package, scratch, cases):
    logging.disable(logging.WARNING)
    targets, clean_s = Targets(package, scratch), {}
    for kind, seed in cases:
        key, work, clean = getattr(targets, kind)(random.Random(f"{kind} {seed}"))
        if clean and (kind, key) not in clean_s:
            clean_s[kind, key] = sorted(timed(clean)[1] for _ in range(3))[1]
        started = time.perf_counter()
        try:
            outcome = work()
        except (stt_workflows.InputError, RefusalError):
            outcome = "refused"
        except stt_workflows.WorkError:
            outcome = "failed with a message"
        except Exception:
            outcome = "traceback"
            traceback.print_exc()
        ratio = (time.perf_counter() - started) / clean_s[kind, key] if clean else 0
        pipe.send((outcome if peak_rss_mib() <= MOST_MIB else "over 1 GiB", ratio, peak_rss_mib()))


def results(package, cases):
    """The child starts again after each fault that may have harmed it."""
    context = multiprocessing.get_context("spawn")
    while cases:
        with tempfile.TemporaryDirectory() as scratch:
            ours, theirs = context.Pipe(duplex=False)
            process = context.Process(target=child, args=(theirs, package, Path(scratch), cases))
            process.start()
            theirs.close()
            outcome = None
            while cases and outcome not in ("crash", "hang", "over 1 GiB"):
                try:
                    outcome, ratio, peak = ours.recv() if ours.poll(HANG_S) else ("hang", 0, 0)
                except EOFError:
                    outcome, ratio, peak = "crash", 0, 0
                yield cases[0], outcome, ratio, peak
                cases = cases[1:]
            process.kill()
            process.join()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("package", type=Path)
    parser.add_argument("--first", type=int, default=0, help="the first case's seed")
    for kind in KINDS:
        parser.add_argument(f"--{kind}", type=int, default=0, metavar="COUNT")
    arguments = parser.parse_args()
    cases = [(kind, arguments.first + number) for kind in KINDS for number in range(getattr(arguments, kind))]
    counts, slowest, largest = Counter(), Counter(), Counter()
    for (kind, seed), outcome, ratio, peak in results(arguments.package, cases):
        counts[kind, outcome] += 1
        slowest[kind], largest[kind] = max(slowest[kind], ratio), max(largest[kind], peak)
        if outcome in FAULTS or ratio > 10 or "shorter" in outcome:
            print(f"{kind} {seed}: {outcome}, in {ratio:.1f} times a clean input's time", flush=True)
    for (kind, outcome), count in sorted(counts.items()):
        print(f"{kind}: {count} {outcome}")
    for kind in largest:
        print(f"{kind}: at most {slowest[kind]:.1f} times a clean input's time, and {largest[kind]:.0f} MiB")
    return any(outcome in FAULTS for _, outcome in counts)


if __name__ == "__main__":
    sys.exit(main())
