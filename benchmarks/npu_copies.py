"""The bytes that the host copies for each token on Intel's NPU, counted through the NPU plug-in's CPU mode.

The plug-in copies every input that is not memory from one of its own requests, at each call. This counts those
inputs, what the runtime itself writes into caches, and the outputs that it reads. It times nothing.
"""

import os
from collections import Counter
from pathlib import Path

import numpy as np

import stt_workflows
from material import parser_for, recordings_of
from stt_workflows.audio.reading import read_audio
from stt_workflows.cutting.chunk import Chunk

KINDS = {"past_": "self-attention cache", "cross_": "encoder's output", "new_": "new cache entries"}


def count_into(counts, session):
    run = session.run

    def counting(feeds, outputs):
        results = run(feeds, outputs)
        on_host = {name: each for name, each in feeds.items() if isinstance(each, np.ndarray)}
        for name, each in [*on_host.items(), *zip(outputs, results, strict=True)]:
            counts[next((kind for start, kind in KINDS.items() if name.startswith(start)), "other")] += np.asarray(
                each
            ).nbytes
        return results

    session.run = counting


def main():
    parser = parser_for(__doc__)
    parser.add_argument("package", type=Path, help="from whisper_npu.json")
    arguments = parser.parse_args()
    os.environ["STT_WORKFLOWS_NPU_ON_CPU"] = "1"
    model = stt_workflows.load(arguments.package, "npu", arguments.threads)
    speech = read_audio(recordings_of(arguments.bench_dir, "short", 1)[0].audio)
    for bucket in (model.buckets.all[0], model.buckets.all[-1]):
        samples = np.resize(speech, model.settings.samples_held(bucket.positions))
        state = model.network.start([model._encode(Chunk(samples, 0, range(0), range(0)), bucket)])
        counts, steps = Counter(), 10
        for graph in (bucket.decoders[-1], *model.model.graphs("head")):
            count_into(counts, model.placement.compiled[graph.file])
        for token in range(steps):
            model.network.project(state.advance(np.array([[token]], np.int32)).hidden[0])
        parts = ", ".join(f"{kind} {size // steps:,}" for kind, size in counts.items())
        print(f"bucket {bucket.positions}: {counts.total() // steps:,} bytes a token ({parts})")


if __name__ == "__main__":
    main()
