"""Times packages and other runtimes in interleaved rounds: speed ratios, WER and peak memory."""

import contextlib
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from material import WORKS, parser_for, recordings_of
from peer_process import RUNTIMES
from process_peers import ProcessPeer
from stt_workflows.building.evaluation.machine import describe_machine
from stt_workflows.building.evaluation.measuring import ModelProcess
from stt_workflows.building.evaluation.messages import ModelOnDevice
from stt_workflows.building.evaluation.records import Utterance
from stt_workflows.building.evaluation.scoring import pooled, scored
from stt_workflows.building.evaluation.statistics import speedup
from stt_workflows.building.evaluation.tally import paired_change
from stt_workflows.building.report.markdown import table_markdown
from stt_workflows.building.report.wording import Table, change_text, speedup_text
from stt_workflows.model.folder import Model
from stt_workflows.model.manifest import Accelerator


class Package:
    def __init__(self, folder, threads):
        self.name = str(folder)
        self.process = ModelProcess(ModelOnDevice(self.name, Model.open(folder), Accelerator(device="cpu"), threads))

    def run(self, recordings):
        """The text and the milliseconds of each."""
        if (trials := self.process.ask(list(recordings))) is None:
            sys.exit(f"{self.name}: {self.process.measurement().failure}")
        return [(trial.hypothesis, trial.latency_ms) for trial in trials]

    def peak_mib(self):
        with contextlib.closing(self.process):
            return self.process.measurement().stats.peak_rss_mib


class WhisperPeer:
    def __init__(self, name, model, arguments):
        self.name, self._peak_mib = name, 0
        calibration = arguments.bench_dir / "speech/librispeech-calibration/manifest.jsonl"
        self._command = [arguments.peers_python, arguments.bench_dir / "peers/bench_peers.py", "--peer", name]
        self._command += ["--model", model, "--threads", str(arguments.threads), "--calibration", calibration]
        self._command += ["--work-dir", arguments.work_dir]

    def run(self, recordings):
        with tempfile.TemporaryDirectory() as scratch:
            manifest, hypotheses = Path(scratch, "manifest.jsonl"), Path(scratch, "hypotheses.jsonl")
            rows = [{"audio_filepath": str(each.audio), "text": each.reference} for each in recordings]
            manifest.write_text("\n".join(map(json.dumps, rows)), "utf-8")
            command = [*self._command, "--manifest", manifest, "--hypotheses", hypotheses]
            done = subprocess.run(command, capture_output=True, encoding="utf-8")
            if done.returncode:
                sys.exit(f"{self.name}: {done.stderr[-2000:]}")
            self._peak_mib = max(self._peak_mib, json.loads(done.stdout.splitlines()[-1])["peak_rss_mib"])
            rows = map(json.loads, hypotheses.read_text("utf-8").splitlines())
            return [(row["text"], 1000 * row["latency_s"]) for row in rows]

    def peak_mib(self):
        return self._peak_mib


USUAL_PEERS = {
    "whisper": ("openvino-static", "openvino-int8", "faster-whisper-batched", "sherpa-onnx"),
    "parakeet": ("transformers", "onnx-asr-fp32", "onnx-asr-int8", "sherpa-onnx"),
}


def peer_named(name, manifest, arguments):
    is_in_process = name in RUNTIMES and (manifest.family == "parakeet" or name.startswith("sherpa"))
    return (ProcessPeer if is_in_process else WhisperPeer)(name, manifest.source.name, arguments)


def utterances(recordings, rounds):
    answers = [answer for each in rounds for answer in each]
    return [
        scored(
            Utterance(
                audio=each.name,
                reference=each.reference,
                hypothesis=text,
                language="en",
                scoring="standard",
                speaker=each.speaker,
                duration_s=0,
                latency_ms=ms,
            )
        )
        for each, (text, ms) in zip(recordings, answers, strict=True)
    ]


def main():
    parser = parser_for(__doc__)
    add = parser.add_argument
    add("packages", nargs="+", type=Path, help="model/ folders made from one checkpoint")
    add("--work", choices=WORKS, default="short")
    add("--peer", action="append", help="may be repeated; default: the usual ones for the family")
    add("--no-peers", action="store_true", help="hold the other packages against the first")
    add("--peers-python", default=sys.executable, help="a Python with the peers' requirements")
    add("--work-dir", type=Path, default=Path.home() / "peer-models", help="where the peers keep their models")
    add("--limit", type=int)
    add("--rounds", type=int, default=4, help="the recordings are shared out among them")
    arguments = parser.parse_args()

    recordings = recordings_of(arguments.bench_dir, arguments.work, arguments.limit)
    manifest = Model.open(arguments.packages[0]).manifest
    model = manifest.source.name
    names = [] if arguments.no_peers else arguments.peer or USUAL_PEERS[manifest.family]
    peers = [peer_named(name, manifest, arguments) for name in names]
    rounds = {each: [] for each in [*(Package(folder, arguments.threads) for folder in arguments.packages), *peers]}
    for number, indices in enumerate(np.array_split(range(len(recordings)), min(arguments.rounds, len(recordings)))):
        for runtime in list(rounds)[:: -1 if number % 2 else 1]:
            rounds[runtime].append(runtime.run([recordings[index] for index in indices]))

    times = {runtime: [sum(ms for _, ms in each) for each in own] for runtime, own in rounds.items()}
    said = {runtime: utterances(recordings, own) for runtime, own in rounds.items()}
    fastest = min(peers, key=lambda peer: sum(times[peer]), default=next(iter(rounds)))
    audio_ms = sum(len(block) / 16 for each in recordings for block in each.blocks())
    rows = [
        [
            each.name,
            f"{audio_ms / sum(times[each]):.1f}",
            speedup_text(speedup(times[fastest], times[each])),
            f"{pooled(said[each]).wer:.2%}",
            change_text(paired_change(said[fastest], said[each])),
            f"{each.peak_mib():.0f}",
        ]
        for each in rounds
    ]
    header = ["Runtime", "RTFx", f"Times {fastest.name} (range of rounds)", "WER", "Points from it (95%)", "Peak MiB"]
    note = f"{describe_machine().processor}, {arguments.threads} threads."
    print(table_markdown(Table(f"{model}, {arguments.work}: {len(recordings)} recordings", header, rows, [note])))


if __name__ == "__main__":
    main()
