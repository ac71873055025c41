"""Where a Whisper package on the native kernels spends its time, beside what this machine can do at best."""

import time
from collections import Counter
from pathlib import Path

import numpy as np
import openvino as ov
import openvino.opset13 as ops

import stt_workflows
from material import WORKS, parser_for, recordings_of
from stt_backends.native.decoder import NativeSequences
from stt_backends.native.operations import Memory
from stt_backends.native.transformer import NativeTransformer
from stt_families.whisper import word_times
from stt_families.whisper.features import Features
from stt_workflows.audio.reading import read_audio
from stt_workflows.audio.samples import RATE
from stt_workflows.cutting.speech_detector import SpeechDetector
from stt_workflows.plugin import openvino_core, read_openvino

LAYERS = "Encoder's layers"
STEP = "Decoder step"
SCREEN = "Screening the vocabulary"
PARTS = [
    (LAYERS, NativeTransformer, "encode"),
    ("Encoder's attention", Memory, "attend"),
    ("Keys and values to INT8", Memory, "fill"),
    (STEP, NativeSequences, "advance"),
    (SCREEN, NativeTransformer, "project"),
    ("Rescoring the likely tokens", NativeTransformer, "rescore"),
    ("Speech detector", SpeechDetector, "feed"),
    ("Log-mel", Features, "log_mel"),
    ("Aligning words", word_times, "align"),
]


class Clock:
    def __init__(self):
        self.seconds, self.calls, self.positions = Counter(), Counter(), []

    def watch(self, label, owner, name):
        """The time of a part within it counts only for that part."""
        function = getattr(owner, name)

        def timed(*arguments):
            started = time.perf_counter() - self.seconds.total()
            result = function(*arguments)
            self.seconds[label] += time.perf_counter() - self.seconds.total() - started
            self.calls[label] += 1
            self.positions += [len(arguments[1]["positions"])] if label == LAYERS else []
            return result

        setattr(owner, name, timed)


def profile(recogniser, recordings):
    recogniser.network.encode_ahead = lambda feeds: None  # parts that overlap would have no share of their own
    recogniser.transcribe(recordings[0][: 30 * RATE], language="en")
    clock = Clock()
    for part in PARTS:
        clock.watch(*part)
    started = time.perf_counter()
    for samples in recordings:
        recogniser.transcribe(samples, language="en")
    clock.seconds["The search, and other Python"] = time.perf_counter() - started - clock.seconds.total()
    return clock


def best_seconds(model, threads):
    request = openvino_core().compile_model(model, "CPU", {"INFERENCE_NUM_THREADS": threads}).create_infer_request()
    for tensor in request.input_tensors:
        tensor.data[...] = 1
    seconds = []
    for _ in range(40):
        started = time.perf_counter()
        request.infer()
        seconds.append(time.perf_counter() - started)
    return min(seconds)


def int8_operations_per_s(threads, rows=1024, width=1024, layers=8):
    """A chain of 1x1 convolutions: OpenVINO's quickest INT8 product, with or without VNNI."""
    generator = np.random.default_rng(0)
    x = source = ops.parameter([1, width, rows], ov.Type.f32)
    for _ in range(layers):
        low, high = (ops.constant(np.float32(bound)) for bound in (0, 255))
        weights = ops.convert(ops.constant(generator.integers(-64, 64, (width, width, 1), np.int8)), "f32")
        scaled = ops.multiply(weights, ops.constant(np.full((width, 1, 1), 0.001, np.float32)))
        x = ops.convolution(ops.fake_quantize(x, low, high, low, high, 256), scaled, [1], [0], [0], [1])
    return 2 * rows * width * width * layers / best_seconds(ov.Model([x], [source]), threads)


def bytes_read_per_s(threads, size):
    """A float matrix of `size` bytes times a vector, which is nothing but reading."""
    source = ops.parameter([1, 512], ov.Type.f32)
    matrix = np.random.default_rng(0).random((size // 2048, 512), np.float32)
    return size / best_seconds(ov.Model([ops.matmul(source, matrix, False, True)], [source]), threads)


def matrix_sizes(model, role):
    """The number of weights, and their bytes, in the graph's matrix products and convolutions."""
    count = size = 0
    for node in read_openvino(model, model.graphs(role)[0]).get_ops():
        if node.get_type_name() in ("MatMul", "Convolution"):
            source = node.input_value(1).get_node()
            while source.get_type_name() in ("Convert", "Multiply", "Reshape"):
                source = source.input_value(0).get_node()
            if source.get_type_name() == "Constant":
                count, size = count + int(np.prod(source.get_output_shape(0))), size + source.get_byte_size()
    return count, size


def main():
    parser = parser_for(__doc__)
    parser.add_argument("package", type=Path)
    parser.add_argument("--work", choices=WORKS, default="short")
    parser.add_argument("--limit", type=int, default=48)
    arguments = parser.parse_args()
    recogniser = stt_workflows.load(arguments.package, device="cpu", threads=arguments.threads)
    if not (runtime := recogniser.placement.runtime).startswith("native"):
        parser.error(f"this package runs on {runtime}; give one from whisper_cpu.json")
    audio = [read_audio(each.audio) for each in recordings_of(arguments.bench_dir, arguments.work, arguments.limit)]
    clock = profile(recogniser, audio)
    print(f"{sum(map(len, audio)) / RATE:.0f} s of audio in {clock.seconds.total():.1f} s, on {runtime}\n")
    for label, seconds in clock.seconds.most_common():
        each = f"{calls:6} calls of {1000 * seconds / calls:7.2f} ms" if (calls := clock.calls[label]) else ""
        print(f"{label:30}{seconds / clock.seconds.total():5.0%}{each}")

    model, settings = recogniser.model, recogniser.settings
    operations = 2 * matrix_sizes(model, "encoder")[0] * sum(clock.positions)
    print(
        f"\nThe encoder's layers do {operations / clock.seconds[LAYERS] / 1e9:.0f} INT8 GOP/s, and OpenVINO's "
        f"quickest product {int8_operations_per_s(arguments.threads) / 1e9:.0f}."
    )
    size = matrix_sizes(model, "decoder")[1] + matrix_sizes(model, "head")[1] // 4
    size += 2 * settings.decoder_layers * settings.width * int(np.mean(clock.positions))
    bandwidth = bytes_read_per_s(arguments.threads, size)
    token_ms = sum(1000 * clock.seconds[label] / clock.calls[label] for label in (STEP, SCREEN))
    print(
        f"One token takes {token_ms:.2f} ms. Reading its {size / 1e6:.0f} MB of weights, keys and values at this "
        f"machine's {bandwidth / 1e9:.0f} GB/s takes {1000 * size / bandwidth:.2f} ms."
    )


if __name__ == "__main__":
    main()
