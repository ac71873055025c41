"""The input model as it came. Each family loads it through transformers."""

import torch

from stt_workflows.model.folder import Model
from stt_workflows.model.manifest import Accelerator, Device, Graph
from stt_workflows.runtime.backends import Backend, Session


class PyTorchBackend(Backend):
    def __init__(self, model: Model, accelerator: Accelerator, threads: int | None) -> None:
        super().__init__(model, accelerator, threads)
        if threads:
            torch.set_num_threads(threads)

    @property
    def runtime(self) -> str:
        return "PyTorch"

    def obstacle(self, device: Device) -> str | None:
        return None if device == "cpu" else "A PyTorch model is run on the CPU only."

    def compile(self, graph: Graph, device: Device) -> Session:
        raise TypeError("a PyTorch checkpoint has no graphs")
