import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from stt_families.whisper.building.passes.optimum_libraries import LIBRARIES, optimum_folder
from stt_families.whisper.settings import TOKENIZER_FILE
from stt_workflows.plugin import (
    Graph,
    Model,
    Pass,
    PassContext,
    Record,
    WorkError,
    child_environment,
    read_config,
    require_extra,
)


@contextlib.contextmanager
def _with_feature_settings(folder: Path, parent: Path) -> Iterator[Path]:
    """optimum-intel and OpenVINO GenAI need a preprocessor_config.json, which many fine-tunes lack."""
    from stt_families.building.feature_config import feature_config

    if (folder / "preprocessor_config.json").is_file():
        yield folder
        return
    with tempfile.TemporaryDirectory(dir=parent) as copy:
        for path in folder.iterdir():
            is_weights = path.name.startswith(("model", "pytorch_model"))
            if is_weights or path.suffix in (".json", ".txt"):
                shutil.copyfile(path, Path(copy, path.name))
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

    It needs the `ovms` extra. On first use, pip installs optimum-intel and an older transformers into the cache.
    """

    takes = ("pytorch",)
    gives = "genai"
    families = ("whisper",)
    libraries = ("torch", "openvino", "openvino-tokenizers", "nncf")

    ov_quant_config: WeightCompression = WeightCompression()
    """`weight_format` is fp32, fp16, int8 or int4; `sym` makes the weights symmetric."""

    def check_installed(self) -> None:
        require_extra("ovms", "openvino_genai", "OpenVINOOptimumConversion")

    def environment(self) -> object:
        return LIBRARIES

    def run(self, model: Model, context: PassContext) -> Model:
        from stt_families.whisper.building.checkpoint import load_tokenizer

        with tempfile.TemporaryDirectory(dir=context.output) as scratch:
            with _with_feature_settings(model.folder, context.output) as checkpoint:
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
        """In a process of its own, which finds optimum-intel's own libraries first."""
        config = self.ov_quant_config
        command = [sys.executable, "-P", "-m", "optimum.commands.optimum_cli", "export", "openvino"]
        command += ["--model", str(checkpoint)]
        command += ["--task", "automatic-speech-recognition-with-past", "--weight-format", config.weight_format]
        if config.sym and config.weight_format.startswith("int"):
            command.append("--sym")
        command.append(str(output))
        search_path = [str(optimum_folder()), *filter(None, [os.environ.get("PYTHONPATH")])]
        with child_environment() as environment:
            environment["PYTHONPATH"] = os.pathsep.join(search_path)
            done = subprocess.run(command, env=environment, capture_output=True, encoding="utf-8", errors="replace")
        if done.returncode or not (output / "openvino_detokenizer.xml").is_file():
            raise WorkError(f"optimum-intel's export is incomplete: {' '.join(done.stderr.strip().splitlines()[-2:])}")
        for path in output.glob("*.json"):  # it records where the checkpoint lay
            path.write_bytes(path.read_bytes().replace(str(checkpoint).replace("\\", "\\\\").encode(), b""))
