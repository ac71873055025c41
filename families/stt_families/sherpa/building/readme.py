"""What the README of a package for sherpa-onnx says of loading it there."""

from stt_families.sherpa.recogniser import longest_piece_s
from stt_workflows.plugin import Model

_SECTION = """\
## With sherpa-onnx, and no Python

An app needs the `.onnx` files and `tokens.txt`, with `NOTICE.md` and `licences`. In Node, after
`npm install sherpa-onnx-node`, and alike in sherpa-onnx's other languages:

```js
const sherpa = require("sherpa-onnx-node");

const modelConfig = {{ {model}, tokens: "tokens.txt", numThreads: 2 }};
const recogniser = new sherpa.OfflineRecognizer({{ modelConfig }});
const stream = recogniser.createStream();
stream.acceptWaveform(sherpa.readWave("check/speech.wav"));
recogniser.decode(stream);
console.log(recogniser.getResult(stream).text);
```

That is enough for a clip of speech of up to {longest_piece_s:g} seconds. For its report, this package got longer
recordings in pieces of at most that length. sherpa-onnx's speech detector, `silero_vad.onnx`, cut them, and left out
pauses of over {pause_s:g} seconds. The examples for Node and C in stt-workflows' `docs/examples/sherpa` do just that.

Beside stt-workflows' own runtime, sherpa-onnx is slower, and takes no keywords. It does not hear skipped or doubtful
speech again, drop invented text or loops, or make a quiet recording louder.
{also_lacks}"""


def sherpa_section(model: Model, node_config: str, also_lacks: str) -> str:
    """`node_config` is the family's part of sherpa-onnx's `modelConfig`."""
    pause_s = model.manifest.segmentation.max_pause_s
    return _SECTION.format(
        model=node_config, longest_piece_s=longest_piece_s(model), pause_s=pause_s, also_lacks=also_lacks
    )
