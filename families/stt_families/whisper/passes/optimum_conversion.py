import importlib.util
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Literal

from stt_families.whisper.settings import TOKENIZER_FILE
from stt_workflows.plugin import Graph, InputError, Model, Pass, PassContext, Record, WorkError


class WeightCompression(Record):
    weight_format: Literal["fp32", "fp16", "int8", "int4"] = "int8"
    """int8 and int4 go through NNCF."""
    sym: bool = False
    """Symmetric weights, which an NPU runs best."""


class OpenVINOOptimumConversion(Pass):
    """Exports Whisper with optimum-intel, in the layout that OpenVINO GenAI's WhisperPipeline loads.

    It needs the `ovms` extra.
    """

    takes = ("pytorch",)
    gives = "genai"
    families = ("whisper",)
    libraries = ("optimum-intel", "optimum", "transformers", "torch", "openvino", "openvino-tokenizers", "nncf")

    ov_quant_config: WeightCompression = WeightCompression()
    """`weight_format` is fp32, fp16, int8 or int4; `sym` makes the weights symmetric."""

    def run(self, model: Model, context: PassContext) -> Model:
        from stt_families.whisper.checkpoint import load_tokenizer

        if not all(map(importlib.util.find_spec, ("optimum", "openvino_genai"))):
            raise InputError('it needs optimum-intel and openvino-genai. Install the extra: pip install ".[ovms]".')
        with tempfile.TemporaryDirectory(dir=context.output) as scratch:
            self._export(model.folder, Path(scratch))
            names = sorted(path.rename(context.output / path.name).name for path in list(Path(scratch).iterdir()))
        context.asset(TOKENIZER_FILE).write_bytes(load_tokenizer(model.folder).to_str().encode())
        stems = [name.removesuffix(".xml") for name in names if name.endswith(".xml")]
        roles = {stem: stem.removeprefix("openvino_").removesuffix("_model") for stem in stems}
        graphs = tuple(Graph(role=role, file=f"{stem}.xml", weights=f"{stem}.bin") for stem, role in roles.items())
        return model.changed(
            graphs=graphs, companions=tuple(name for name in names if not name.endswith((".xml", ".bin")))
        )

    def _export(self, checkpoint: Path, output: Path) -> None:
        """In a process of its own, since optimum-intel patches transformers when it is imported."""
        config = self.ov_quant_config
        command = [sys.executable, "-P", "-m", "optimum.commands.optimum_cli", "export", "openvino"]
        command += ["--model", str(checkpoint)]
        command += ["--task", "automatic-speech-recognition-with-past", "--weight-format", config.weight_format]
        command += ["--sym"] * (config.sym and config.weight_format.startswith("int"))
        done = subprocess.run([*command, str(output)], capture_output=True, encoding="utf-8", errors="replace")
        if done.returncode or not (output / "openvino_detokenizer.xml").is_file():
            raise WorkError(f"optimum-intel's export is incomplete: {' '.join(done.stderr.strip().splitlines()[-2:])}")
        for path in output.glob("*.json"):  # it records where the checkpoint lay
            path.write_bytes(path.read_bytes().replace(str(checkpoint).replace("\\", "\\\\").encode(), b""))
