"""What a Whisper package's README says of using it without our runtime."""

from collections.abc import Iterator

from stt_families.sherpa import files as sherpa
from stt_families.sherpa.building.readme import sherpa_section
from stt_families.whisper.settings import WhisperSettings
from stt_workflows.plugin import Model

_GENAI = """\
## With OpenVINO GenAI or OpenVINO Model Server

`openvino_genai.WhisperPipeline(".", "CPU")` loads this folder as it is. Where it has a graph.pbtxt,
`ovms --rest_port 8000 --config_path ovms_config.json` serves it at `/v3/audio/transcriptions`, for WAV and
MP3, under the name in that file. The files follow the server's documentation; it has not been run on them."""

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
To force the language "{language}", add `feeds["decoder_input_ids"] = np.array([{prompt}], np.int32)`;
model.json lists the other languages' tokens. The output `sequences` holds the token ids. Use those if `text` fails on
bytes that make no character."""

_IN_SHERPA = 'whisper: { encoder: "encoder.onnx", decoder: "decoder.onnx" }'
_SHERPA_LACKS = """\
Whisper has no word times, prompt or beam search there. By default its text is broken off after six tokens for each
second, which is too few for many languages. Call `stream.setOption("max_tokens_per_second", "30")`, as was measured."""


def sections(model: Model[WhisperSettings]) -> Iterator[str]:
    if model.manifest.format == "genai":
        yield _GENAI
    if model.manifest.format == sherpa.FORMAT:
        yield sherpa_section(model, _IN_SHERPA, _SHERPA_LACKS)
    if "end_to_end" in model.manifest.traits:
        (graph,) = model.manifest.graphs
        special = model.settings.tokens
        language = "en" if "en" in model.settings.languages else model.settings.languages[0]
        spoken = [special.languages[language], special.tasks["transcribe"]] if special.languages else []
        takes = "16 kHz float32 samples"
        feeds = '{"audio_pcm": samples[None]}'
        if "audio_stream" in graph.inputs:
            takes = "WAV, FLAC or untagged MP3 at 16 kHz or more"
            feeds = '{"audio_stream": np.fromfile("speech.wav", np.uint8)[None]}'
        prompt = [special.start, *spoken, special.no_timestamps]
        yield _PLAIN_ONNXRUNTIME.format(takes=takes, file=graph.file, feeds=feeds, prompt=prompt, language=language)
