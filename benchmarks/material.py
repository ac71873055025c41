"""Where the benchmarks find real speech and the peers: a folder with speech/ and peers/ in it."""

import os
from argparse import ArgumentParser
from pathlib import Path

from stt_workflows.audio.reading import declared_duration_s
from stt_workflows.building.datasets.dataset import Dataset
from stt_workflows.building.datasets.source import DataSource

_LONG = ("6841-88291.flac", "1686-142278.flac")  # 278 s and 10 min
_LONG_LOSSLESS = ("1255-138279.flac", *_LONG)
WORKS = ("short", "under-30s", "pooled", "long", "long-lossless", "hard")
HALVES = {"tuning": slice(0, None, 2), "held-out": slice(1, None, 2), "both": slice(None)}


def parser_for(description):
    parser = ArgumentParser(description=description)
    folder = os.environ.get("STT_BENCH_DIR")
    about = "holds speech/ and peers/; default: STT_BENCH_DIR"
    parser.add_argument("--bench-dir", type=Path, default=folder, required=not folder, help=about)
    parser.add_argument("--threads", type=int, default=2)
    return parser


def recordings_of(bench_dir, work, limit=None):
    folders = {"pooled": ["librispeech-dev", "commonvoice-en"], "long": ["longform"], "long-lossless": ["longform"]}
    folders["hard"] = ["wild"]
    manifests = [
        (bench_dir / "speech" / name / "manifest.jsonl").resolve() for name in folders.get(work, ["librispeech-dev"])
    ]
    found = Dataset.load(work, DataSource(data_name=tuple(map(str, manifests))), "evaluation").recordings
    if work.startswith("long"):
        found = [each for each in found if each.audio.name in (_LONG if work == "long" else _LONG_LOSSLESS)]
    if work == "under-30s":
        found = [each for each in found if declared_duration_s(each.audio) < 30]
    return list(found[:limit])
