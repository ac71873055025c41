"""OpenVINO GenAI, which loads a whole folder as one pipeline."""

from typing import Any

import openvino_genai

from stt_workflows.model.manifest import Device, Graph
from stt_workflows.runtime.backends import Backend
from stt_workflows.runtime.backends.openvino import blob_cache, is_present


class GenAIBackend(Backend):
    @property
    def runtime(self) -> str:
        return "OpenVINO GenAI"

    def obstacle(self, device: Device) -> str | None:
        return None if is_present(device) else f"OpenVINO finds no {device.upper()} on this machine."

    def compile(self, graph: Graph, device: Device) -> Any:
        """Gives the pipeline, whichever graph is named."""
        for name in self.model.graph_files():
            self.model.path(name)
        properties = {"INFERENCE_NUM_THREADS": self.threads or 0} if device == "cpu" else blob_cache()
        return openvino_genai.WhisperPipeline(self.model.folder, device.upper(), **properties)
