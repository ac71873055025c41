"""A toy backend. OpenVINO does its sums, and it keeps its tensors in boxes, as a device keeps them in its memory."""

import numpy as np

from stt_workflows.plugin import Backend, Session, openvino_core, read_openvino


class Box:
    def __init__(self, content):
        self.content, self.shape = content, content.shape

    def __getitem__(self, index):
        return Box(self.content[index])

    def __setitem__(self, index, value):
        self.content[index] = unboxed(value)

    def __array__(self, dtype=None, copy=None):
        """The one way from the device to the host."""
        return np.array(self.content, dtype)


def unboxed(tensor):
    return tensor.content if isinstance(tensor, Box) else tensor


class BoxedSession(Session):
    def __init__(self, compiled):
        self.compiled = compiled
        self.output_names = [port.any_name for port in compiled.outputs]

    def run(self, feeds, outputs):
        results = self.compiled({name: unboxed(tensor) for name, tensor in feeds.items()})
        return [Box(results[name]) for name in outputs]


class BoxedBackend(Backend):
    name = "Boxed"
    formats = ("openvino",)

    @classmethod
    def devices(cls, device):
        return ["a box"] if device == "cpu" else []

    @classmethod
    def requirements(cls, model):
        return ["openvino"]

    def compile(self, graph, device):
        threads = {"INFERENCE_NUM_THREADS": self.placement.threads or 0}
        return BoxedSession(openvino_core().compile_model(read_openvino(self.model, graph), "CPU", threads))

    def zeros(self, shape):
        return Box(np.zeros(shape, np.float32))
