"""The peers that run in peer_process.py. A long recording is cut for them at its pauses, off the clock."""

import functools
import pickle
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from onnx_asr_export import export_for_onnx_asr
from sherpa_export import export_for_sherpa
from stt_workflows.cutting.segmenter import Segmenter
from stt_workflows.model.manifest import Segmentation
from stt_workflows.plugin import RATE

# For each peer that needs an export: the end of its folder's name, what writes it, and the last file that it writes.
_EXPORTS = {
    "onnx-asr-fp32": ("onnx-asr", export_for_onnx_asr, "config.json"),
    "onnx-asr-int8": ("onnx-asr", export_for_onnx_asr, "config.json"),
    "sherpa-onnx": ("sherpa-onnx", export_for_sherpa, "tokens.txt"),
    "sherpa-onnx-int8-head": ("sherpa-int8-head", functools.partial(export_for_sherpa, int8_head=True), "tokens.txt"),
}
_WHISPER_IN_SHERPA = (29 * RATE, 29)  # the longest recording that stays whole, and the longest piece in seconds
_ANY_OTHER = (60 * RATE, 30)


class ProcessPeer:
    def __init__(self, name, model, arguments):
        self.name, self._peak_mib = name, 0
        self._cutting = _ANY_OTHER
        if name in _EXPORTS:
            model = _exported(name, model, arguments.work_dir)
            if name.startswith("sherpa") and not (model / "joiner.onnx").exists():
                self._cutting = _WHISPER_IN_SHERPA
        script = Path(__file__).with_name("peer_process.py")
        command = [arguments.peers_python, script, name, model, str(arguments.threads)]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.transcribe([np.zeros(RATE, np.float32)])  # so that it does not load while another is timed

    def run(self, recordings):
        return [self.transcribe(self._pieces(each)) for each in recordings]

    def peak_mib(self):
        self._process.communicate()
        return self._peak_mib

    def transcribe(self, pieces):
        """The text of these pieces of one recording, and the milliseconds."""
        try:
            pickle.dump([each.tobytes() for each in pieces], self._process.stdin)
            self._process.stdin.flush()
            text, ms, self._peak_mib = pickle.load(self._process.stdout)
        except (EOFError, OSError):
            sys.exit(f"{self.name} failed. Does --peers-python have its library?")
        return text, ms

    def _pieces(self, recording):
        window, piece_s = self._cutting
        segmenter = Segmenter(window, Segmentation(max_segment_s=piece_s, skip_silence=False))
        return [chunk.samples for chunk in segmenter.chunks(recording.blocks())]


def _exported(peer, model, work_dir):
    suffix, export, last_file = _EXPORTS[peer]
    folder = work_dir / f"{Path(model).name}-{suffix}"
    if not (folder / last_file).exists():
        with ProcessPoolExecutor(1, get_context("spawn")) as apart:  # which gives its memory back
            apart.submit(export, model, folder).result()
    return folder
