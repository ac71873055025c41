import json
from typing import Literal

from pydantic import Field

from stt_workflows.plugin import Model, Pass, PassContext

_GRAPH_FILE = "graph.pbtxt"
_CONFIG_FILE = "ovms_config.json"  # config.json is the model's own
_GRAPH = """\
input_stream: "HTTP_REQUEST_PAYLOAD:input"
output_stream: "HTTP_RESPONSE_PAYLOAD:output"
node {{
  name: "{name}"
  calculator: "S2tCalculator"
  input_side_packet: "STT_NODE_RESOURCES:s2t_servable"
  input_stream: "HTTP_REQUEST_PAYLOAD:input"
  output_stream: "HTTP_RESPONSE_PAYLOAD:output"
  node_options: {{
    [type.googleapis.com/mediapipe.S2tCalculatorOptions]: {{
      models_path: "./"
      target_device: "{device}"{options}
    }}
  }}{loop}
}}
"""
# The node sends each piece of a stream, and calls itself for the next.
_LOOP = """
  input_stream: "LOOPBACK:loopback"
  output_stream: "LOOPBACK:loopback"
  input_stream_info: { tag_index: "LOOPBACK:0" back_edge: true }
  input_stream_handler {
    input_stream_handler: "SyncSetInputStreamHandler"
    options { [mediapipe.SyncSetInputStreamHandlerOptions.ext] { sync_set { tag_index: "LOOPBACK:0" } } }
  }"""


class OpenVINOModelServerPackaging(Pass):
    """Adds the graph.pbtxt and the configuration with which OpenVINO Model Server serves the folder."""

    takes = ("genai",)

    model_name: str = Field("whisper", pattern=r"^[A-Za-z0-9_.-]+$")
    """What clients send as `model`."""
    target_device: Literal["CPU", "GPU", "NPU"] = "CPU"
    """Where the server runs it."""
    streaming: bool = False
    """Lets clients ask for `stream`. Release 2025.4 of the server has neither this nor the next."""
    word_times: bool = False
    """Lets clients ask for the times of words."""

    def run(self, model: Model, context: PassContext) -> Model:
        model.copy_graphs(context.output)
        config = {"model_config_list": [], "mediapipe_config_list": [{"name": self.model_name, "base_path": "./"}]}
        extras = {
            "options": "\n      enable_word_timestamps: true" if self.word_times else "",
            "loop": _LOOP if self.streaming else "",
        }
        graph = _GRAPH.format(name=self.model_name, device=self.target_device, **extras)
        (context.output / _GRAPH_FILE).write_bytes(graph.encode())
        (context.output / _CONFIG_FILE).write_bytes(json.dumps(config, indent=2).encode())
        return model.changed(companions=tuple(sorted({*model.manifest.companions, _GRAPH_FILE, _CONFIG_FILE})))
