"""Where an OpenVINO Whisper package spends its time, beside what this machine can do at best."""

import time
from collections import Counter
from pathlib import Path

import numpy as np
import openvino as ov
import openvino.opset13 as ops

import stt_workflows
from material import WORKS, parser_for, recordings_of
from stt_workflows.data.audio import read_audio
from stt_workflows.data.samples import RATE
from stt_workflows.plugin import openvino_core, read_openvino


class Clock:
    def __init__(self):
        self.seconds, self.calls = Counter(), Counter()
        self.encoder_lengths = []

    def timed(self, label, function, *arguments):
        started = time.perf_counter()
        result = function(*arguments)
        self.seconds[label] += time.perf_counter() - started
        self.calls[label] += 1
        return result


class TimedSession:
    def __init__(self, session, role, clock):
        self._session, self._role, self._clock = session, role, clock

    def run(self, feeds, outputs):
        label = self._role
        if label == "encoder":
            self._clock.encoder_lengths.append(len(feeds["positions"]))
        elif label == "decoder":
            label = "prompt" if feeds["tokens"].shape[1] > 1 else "decoder step"
        return self._clock.timed(label, self._session.run, feeds, outputs)


def profile(recogniser, recordings):
    for recording in recordings:  # loads every graph that will be needed
        recogniser.transcribe(read_audio(recording.audio, duration_s=60), language="en")
    clock, sessions = Clock(), recogniser.placement.compiled
    roles = {graph.file: graph.role for graph in recogniser.model.manifest.graphs}
    for file, session in sessions.items():
        sessions[file] = TimedSession(session, roles[file], clock)
    log_mel = recogniser.features.log_mel
    recogniser.features.log_mel = lambda *arguments: clock.timed("log-mel", log_mel, *arguments)
    started, audio_s = time.perf_counter(), 0
    for recording in recordings:
        samples = clock.timed("audio decoding", read_audio, recording.audio)
        recogniser.transcribe(samples, language="en")
        audio_s += len(samples) / RATE
    clock.seconds["Python between calls"] = time.perf_counter() - started - clock.seconds.total()
    return clock, audio_s


def best_seconds(model, threads):
    request = openvino_core().compile_model(model, "CPU", {"INFERENCE_NUM_THREADS": threads}).create_infer_request()
    for tensor in request.input_tensors:
        tensor.data[...] = 1
    clocks = [Clock() for _ in range(40)]
    for clock in clocks:
        clock.timed("run", request.infer)
    return min(clock.seconds["run"] for clock in clocks)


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
    parser.add_argument("--limit", type=int, default=40)
    arguments = parser.parse_args()
    recogniser = stt_workflows.load(arguments.package, device="cpu", threads=arguments.threads)
    clock, audio_s = profile(recogniser, recordings_of(arguments.bench_dir, arguments.work, arguments.limit))
    print(f"{audio_s:.0f} s of audio in {clock.seconds.total():.1f} s\n")
    for label, seconds in clock.seconds.most_common():
        each = (
            f"{clock.calls[label]:6} calls of {1000 * seconds / clock.calls[label]:7.2f} ms"
            if clock.calls[label]
            else ""
        )
        print(f"{label:22}{seconds / clock.seconds.total():5.0%}{each}")

    model, settings = recogniser.model, recogniser.settings
    operations = 2 * matrix_sizes(model, "encoder")[0] * sum(clock.encoder_lengths)
    peak = int8_operations_per_s(arguments.threads)
    print(
        f"\nEncoder: {operations / clock.seconds['encoder'] / 1e9:.0f} of this machine's {peak / 1e9:.0f} INT8 GOP/s, "
        "not counting attention"
    )
    step_bytes = sum(matrix_sizes(model, role)[1] for role in ("decoder", "head"))
    cross_bytes = 2 * settings.decoder_layers * settings.width * 4 * float(np.mean(clock.encoder_lengths))
    bandwidth = bytes_read_per_s(arguments.threads, int(step_bytes + cross_bytes))
    step_ms = sum(1000 * clock.seconds[label] / clock.calls[label] for label in ("decoder step", "head"))
    print(
        f"One step: {step_ms:.2f} ms. Reading its {step_bytes / 1e6:.0f} MB of weights and one row's "
        f"{cross_bytes / 1e6:.0f} MB of keys and values "
        f"at this machine's {bandwidth / 1e9:.0f} GB/s takes {1000 * (step_bytes + cross_bytes) / bandwidth:.2f} ms"
    )


if __name__ == "__main__":
    main()
