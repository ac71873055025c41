"""A made-up NPU, on which OpenVINO's CPU does the sums, with the fault that the variable FAULT names."""

import os

import numpy as np

from stt_workflows.plugin import Backend, Placement, Session, find_backend


class Lost:
    """The device's memory, which nobody can read once the device has failed."""

    def __init__(self, content, backend):
        self.backend, self.shape, self._content = backend, content.shape, content

    def __array__(self, dtype=None, copy=None):
        if self.backend.placement.target != "npu":
            raise RuntimeError("the device is gone")
        return self._content

    def __getitem__(self, index):
        return self.__array__()[index]

    def __setitem__(self, index, value):
        self.__array__()[index] = value


class FaultySession(Session):
    def __init__(self, session, backend, graph):
        self.session, self.backend, self.graph, self.output_names = session, backend, graph, session.output_names

    def run(self, feeds, outputs):
        self.backend.calls += 1
        fault, _, detail = os.environ.get("FAULT", "").partition(" ")
        is_due = detail in ("", self.graph.role, str(self.backend.calls), f"bucket {self.graph.sizes.get('positions')}")
        if fault == "crash" and is_due:
            raise RuntimeError("ZE_RESULT_ERROR_DEVICE_LOST")
        results = [np.array(each) for each in self.session.run({k: np.asarray(v) for k, v in feeds.items()}, outputs)]
        if fault == "garbage" and is_due:
            results = [np.random.default_rng(0).permuted(each) for each in results]
        if fault == "nan" and is_due:
            results = [each * np.nan for each in results]
        if fault == "forgetful":  # only the text shows this: it sets in after the tokens whose scores are compared
            results = [each * (feeds.get("token_positions", [0])[0] < 7) for each in results]
        caches = self.backend.model.family.cache_prefixes
        return [
            Lost(x, self.backend) if name.startswith(caches) else x for name, x in zip(outputs, results, strict=True)
        ]


class FaultyBackend(Backend):
    name = "Faulty"
    formats = ("openvino",)

    def __init__(self, model, placement):
        super().__init__(model, placement)
        on_cpu = Placement(model.folder, placement.accelerator.changed(device="cpu"), 1)
        self.cpu, self.calls = find_backend("openvino")(model, on_cpu), 0

    @classmethod
    def devices(cls, device):
        return ["made up"]

    def driver(self):
        return os.environ.get("DRIVER")

    def compile(self, graph, device):
        session = self.cpu.compile(graph, "cpu")
        return session if device == "cpu" else FaultySession(session, self, graph)
