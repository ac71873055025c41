"""A toy family. Each word is a tone, and the model is a bank of filters: a cosine and a sine for each word."""

import itertools

import numpy as np

from stt_workflows.plugin import (
    RATE,
    Decoder,
    Family,
    InputError,
    Recogniser,
    Record,
    Segment,
    read_config,
)

FRAME = 320
MOST_FRAMES = 200


class ToneSettings(Record):
    words: tuple[str, ...]


class Tones(Family[ToneSettings]):
    settings = ToneSettings
    model_types = ("tones",)
    audio_role = "filters"
    bucket_axis = "frames"

    def read_checkpoint(self, folder):
        return ToneSettings(words=read_config(folder / "config.json")["words"])

    def export(self, model, context, opset):
        import onnx_ir as ir

        from stt_workflows.plugin import save_onnx

        frames = ir.val("frames", ir.DataType.FLOAT, [1, "frames", FRAME])
        filters = ir.val("filters", const_value=ir.tensor(read_filters(model)))
        node = ir.node("MatMul", [frames, filters], outputs=[ir.val("responses", ir.DataType.FLOAT)])
        graph = ir.Graph(
            [frames], node.outputs, nodes=[node], initializers=[filters], opset_imports={"": opset}, name="tones"
        )
        return model.changed(graphs=(save_onnx(ir.Model(graph, ir_version=10), context.output, "filters"),))

    def static_graphs(self, model, sizes):
        if set(sizes) - {"frames"}:
            raise InputError('only "frames" can be pinned.')
        (graph,) = model.graphs("filters")
        return [graph.changed(file=f"filters_{n}", sizes={"frames": n}) for n in sizes.get("frames", [MOST_FRAMES])]

    def load(self, model, backend):
        return GraphTones(model, backend)

    def load_in_library(self, model, placement):
        placement.choose("NumPy", lambda device: None if device == "cpu" else "NumPy runs on the CPU only.")
        return NumPyTones(model, placement)


def read_filters(model):
    from safetensors.numpy import load_file

    return load_file(model.folder / "model.safetensors")["filters"]


def framed(chunk):
    """[1, frames, FRAME]"""
    return np.pad(chunk.samples, (0, -len(chunk.samples) % FRAME)).reshape(1, -1, FRAME)


class ToneRecogniser(Recogniser):
    window = MOST_FRAMES * FRAME

    def accept(self, request):
        if request.prompt or request.beams or request.word_times or request.task == "translate":
            raise InputError("This model takes no prompt, beams, word times or task. Leave them out.")
        return request

    def decoder(self, request):
        return ToneDecoder(self)


class NumPyTones(ToneRecogniser):
    def logits(self, chunk):
        return framed(chunk)[0] @ read_filters(self.model)


class GraphTones(ToneRecogniser):
    def __init__(self, model, backend):
        super().__init__(model, backend.placement)
        self.backend = backend
        self.graphs = sorted(model.graphs("filters"), key=lambda graph: graph.sizes.get("frames", 0))
        self.window = self.graphs[-1].sizes.get("frames", MOST_FRAMES) * FRAME

    def audio_feeds(self, chunk):
        frames = framed(chunk)
        missing = self.bucket(chunk).sizes.get("frames", frames.shape[1]) - frames.shape[1]
        return {"frames": np.pad(frames, [(0, 0), (0, missing), (0, 0)])}

    def logits(self, chunk):
        outputs = self.backend.session(self.bucket(chunk)).fetch(self.audio_feeds(chunk))
        return outputs["responses"][0, : framed(chunk).shape[1]]

    def bucket(self, chunk):
        return next(each for each in self.graphs if each.sizes.get("frames", MOST_FRAMES) * FRAME >= len(chunk.samples))


class ToneDecoder(Decoder):
    def __init__(self, recogniser):
        self.recogniser = recogniser

    def feed(self, chunks):
        words = self.recogniser.model.settings.words
        for index, chunk in enumerate(chunks):
            if index:
                yield None  # others may take a turn before the model runs again
            levels = np.linalg.norm(self.recogniser.logits(chunk).reshape(-1, len(words), 2), axis=2)
            best = [words[row.argmax()] if row.max() > 0.1 else None for row in levels]
            if text := " ".join(word for word, _ in itertools.groupby(best) if word):
                yield Segment(chunk.kept.start / RATE, chunk.kept.stop / RATE, text)
