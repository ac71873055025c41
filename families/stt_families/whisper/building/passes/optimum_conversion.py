import contextlib
import importlib.util
import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from stt_families.whisper.settings import TOKENIZER_FILE
from stt_workflows.plugin import (
    Graph,
    InputError,
    Model,
    Pass,
    PassContext,
    Record,
    WorkError,
    child_environment,
    read_config,
)


@contextlib.contextmanager
def _as_release_4_saves_it(folder: Path, parent: Path) -> Iterator[Path]:
    """optimum-intel needs transformers 4, which cannot read the tokenizer or find the features that 5 has saved."""
    from stt_families.building.feature_config import feature_config
    from stt_families.whisper.building.checkpoint import library_tokenizer

    if (folder / "preprocessor_config.json").is_file() and (folder / "vocab.json").is_file():
        yield folder
        return
    with tempfile.TemporaryDirectory(dir=parent) as copy:
        for path in folder.iterdir():
            if path.name in ("config.json", "generation_config.json") or path.name.startswith(
                ("model", "pytorch_model")
            ):
                shutil.copyfile(path, Path(copy, path.name))
        library_tokenizer(folder).save_pretrained(copy)
        features = {"feature_extractor_type": "WhisperFeatureExtractor", "processor_class": "WhisperProcessor"}
        features["feature_size"] = read_config(folder / "config.json")["num_mel_bins"]
        Path(copy, "preprocessor_config.json").write_text(json.dumps(features | feature_config(folder)), "utf-8")
        yield Path(copy)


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
        from stt_families.whisper.building.checkpoint import load_tokenizer

        if not all(map(importlib.util.find_spec, ("optimum", "openvino_genai"))):
            raise InputError('it needs optimum-intel and openvino-genai. Install the extra: pip install ".[ovms]".')
        with tempfile.TemporaryDirectory(dir=context.output) as scratch:
            with _as_release_4_saves_it(model.folder, context.output) as checkpoint:
                self._export(checkpoint, Path(scratch))
            names = sorted(path.name for path in Path(scratch).iterdir())
            for name in names:
                Path(scratch, name).rename(context.output / name)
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
        if config.sym and config.weight_format.startswith("int"):
            command.append("--sym")
        command.append(str(output))
        with child_environment() as environment:
            done = subprocess.run(command, env=environment, capture_output=True, encoding="utf-8", errors="replace")
        if done.returncode or not (output / "openvino_detokenizer.xml").is_file():
            raise WorkError(f"optimum-intel's export is incomplete: {' '.join(done.stderr.strip().splitlines()[-2:])}")
        for path in output.glob("*.json"):  # it records where the checkpoint lay
            path.write_bytes(path.read_bytes().replace(str(checkpoint).replace("\\", "\\\\").encode(), b""))
