"""The README.md inside a package."""

from stt_workflows.model.folder import Model
from stt_workflows.report.content import result_tables, verdict
from stt_workflows.report.markdown import escape, table_markdown
from stt_workflows.report.records import Report

_USE = """\
## Use

In a virtual environment of its own, from this folder. Only the install needs a network.

```sh
python -m pip install -r requirements.txt
python -m stt_workflows transcribe . speech.mp3
```

```python
import stt_workflows

model = stt_workflows.load(".")
print(model.transcribe("speech.mp3").text)
```

Over HTTP, with OpenAI's API (KServe v2 is served too, over REST and gRPC):

```sh
python -m pip install -r requirements-serve.txt
python -m stt_workflows serve .
curl http://127.0.0.1:8000/v1/audio/transcriptions -F file=@speech.mp3
```"""

_GENAI = """\
## With OpenVINO GenAI or OpenVINO Model Server

`openvino_genai.WhisperPipeline(".", "CPU")` loads this folder as it is. Where it has a graph.pbtxt,
`ovms --rest_port 8000 --config_path ovms_config.json` serves it at `/v3/audio/transcriptions`, for WAV and
MP3, under the name in that file. The files follow the server's documentation; it has not been run on them."""

_USE_GRAPH = """\
## Use

In a virtual environment of its own, from this folder: `python -m pip install -r requirements.txt`.

```python
import stt_workflows

model = stt_workflows.load(".")
outputs = model.run(array)  # or a dict of arrays by name; any batch size and length
```"""

_SHARED_WEIGHTS = """\
## The graphs

model.json lists them. They share one file of weights, so name it when you read one yourself:
`openvino.Core().read_model("{file}", "{weights}")`."""


_PLAIN_ONNXRUNTIME = """\
## With onnxruntime alone

This needs only onnxruntime, onnxruntime-extensions and NumPy. It takes {takes}, up to 30 seconds long;
longer audio fails with a message that says so.

```python
import numpy as np
import onnxruntime as ort
from onnxruntime_extensions import get_library_path

options = ort.SessionOptions()
options.log_severity_level = 3
options.register_custom_ops_library(get_library_path())
session = ort.InferenceSession("{file}", options)
feeds = {feeds}
print(session.run(["text"], feeds)[0][0].strip())
```

These inputs are optional: `num_beams`, `max_length`, `min_length`, `length_penalty`, `repetition_penalty`,
`vocab_mask`, `prefix_vocab_mask`, `logits_processor` (1 for timestamps) and `decoder_input_ids`, the prompt.
To force English, add `feeds["decoder_input_ids"] = np.array([{prompt}], np.int32)`; model.json lists the other
languages' tokens. The output `sequences` holds the token ids. Use those if `text` fails on bytes that make no
character."""


def _plain_onnxruntime(package: Model) -> str:
    (graph,), special = package.manifest.graphs, package.manifest.settings["tokens"]
    spoken = [special["languages"]["en"], special["tasks"]["transcribe"]] if special["languages"] else []
    takes, feeds = "16 kHz float32 samples", '{"audio_pcm": samples[None]}'
    if "audio_stream" in graph.inputs:
        takes = "WAV, FLAC or untagged MP3 at 16 kHz or more"
        feeds = '{"audio_stream": np.fromfile("speech.wav", np.uint8)[None]}'
    prompt = [special["start"], *spoken, special["no_timestamps"]]
    return _PLAIN_ONNXRUNTIME.format(takes=takes, file=graph.file, feeds=feeds, prompt=prompt)


def package_readme(package: Model, report: Report) -> str:
    manifest, source = package.manifest, package.manifest.source
    passes = ", ".join(each.type for each in manifest.passes)
    parts = [
        f"# {escape(source.name)} for the {manifest.target.device.upper()}",
        f"Made by stt-workflows with {escape(passes)}. The source model's licence is "
        f"{escape(source.licence or 'not stated in its model card')}, and it applies to these weights too.",
        _USE_GRAPH if manifest.family == "graph" else _USE,
    ]
    if manifest.format == "openvino":
        parts.append(_SHARED_WEIGHTS.format(file=manifest.graphs[0].file, weights=manifest.graphs[0].weights))
    if manifest.format == "genai":
        parts.append(_GENAI)
    if "end_to_end" in manifest.traits:
        parts.append(_plain_onnxruntime(package))
    parts += ["## Measured", f"{escape(verdict(report))} Processor: {escape(report.machine.processor)}."]
    parts += (table_markdown(table, level=3) for table in result_tables(report))
    return "\n\n".join(parts) + "\n"
