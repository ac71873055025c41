"""Runs one of Olive's passes on each graph of a model."""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from stt_workflows.plugin import Graph, InputError, Model, Pass, PassContext, WorkError, child_environment, suggest

_CALIBRATION_RUNS = 32


def call_olive(request: dict[str, Any]) -> Any:
    with tempfile.TemporaryDirectory() as scratch, child_environment() as environment:
        exchange = Path(scratch) / "exchange.json"
        exchange.write_text(json.dumps(request), "utf-8")
        # Only CI=true stops Olive's heartbeat; its own switch alone does not.
        environment |= {"CI": "true", "OLIVE_DISABLE_TELEMETRY": "1"}
        command = [sys.executable, "-P", "-m", "stt_passes.olive.child", str(exchange)]
        done = subprocess.run(
            command, env=environment, cwd=scratch, capture_output=True, encoding="utf-8", errors="replace"
        )
        if done.returncode:
            raise WorkError((done.stderr.strip().splitlines() or [f"Olive ended with status {done.returncode}"])[-1])
        return json.loads(exchange.read_text("utf-8"))


class OlivePass(Pass):
    libraries = ("olive-ai", "onnx", "onnxruntime", "onnxscript", "openvino", "nncf", "torch")
    version = 2

    graphs: tuple[str, ...] | None = None
    """The graphs to run it on, such as "encoder", "decoder" and "head". Default: all."""

    def run(self, model: Model, context: PassContext) -> Model:
        options = self.model_dump(mode="json", exclude_none=True, exclude={"graphs", "data_config"})
        with tempfile.TemporaryDirectory(dir=context.output) as folder:
            scratch = Path(folder)
            if model.manifest.format == "pytorch":
                return self._run_on_checkpoint(model, options, scratch, context)
            chosen = self._chosen(model)
            jobs = [{"path": str(model.path(graph.file)), "output": str(scratch / graph.file)} for graph in chosen]
            if context.data:
                for job, data in zip(jobs, _write_calibration(model, chosen, context, scratch), strict=True):
                    job["calibration"] = str(data)
            outputs = self._call(model, options, jobs)
            changed = _adopt(model, dict(zip((graph.file for graph in chosen), outputs, strict=True)), context.output)
        if "beam_search" not in model.manifest.traits:
            context.notes["difference_from_input"] = context.difference(model, context.written(changed))
        return changed

    def _chosen(self, model: Model) -> list[Graph]:
        roles = [graph.role for graph in model.manifest.graphs]
        for role in self.graphs or ():
            if role not in roles:
                raise InputError(f'the model has no graph "{role}". {suggest(role, roles)}')
        return [graph for graph in model.manifest.graphs if self.graphs is None or graph.role in self.graphs]

    def _call(self, model: Model, options: dict[str, Any], jobs: list[dict[str, str]]) -> list[Path]:
        weights = model.manifest.graphs[0].weights if model.manifest.format == "openvino" else None
        request = {"action": "run", "pass": type(self).__name__, "options": options, "format": model.manifest.format}
        return [Path(path) for path in call_olive(request | {"jobs": jobs, "weights": weights})]

    def _run_on_checkpoint(self, model: Model, options: dict[str, Any], scratch: Path, context: PassContext) -> Model:
        (result,) = self._call(model, options, [{"path": str(model.folder), "output": str(scratch / "model")}])
        for path in [*model.folder.glob("*.json"), *model.folder.glob("merges.txt")]:
            if not path.name.endswith(".index.json"):
                shutil.copyfile(path, context.output / path.name)
        shutil.copytree(result, context.output, dirs_exist_ok=True)
        return model


def _write_calibration(model: Model, graphs: list[Graph], context: PassContext, scratch: Path) -> list[Path]:
    import numpy as np

    from stt_passes.calibration import recorded_feeds

    recorded = recorded_feeds(model, context, _CALIBRATION_RUNS)
    folders = [scratch / f"calibration-{index}" for index in range(len(graphs))]
    for graph, folder in zip(graphs, folders, strict=True):
        folder.mkdir()
        for index, feeds in enumerate(recorded.get(graph.file, ())):
            np.savez(folder / f"{index:03}.npz", **feeds)  # type: ignore[arg-type]
    return folders


def _adopt(model: Model, results: dict[str, Path], output: Path) -> Model:
    """Store Olive's results, and the graphs that it did not touch, the way that our own passes do."""
    graphs = model.manifest.graphs
    if model.manifest.format == "openvino":
        from stt_workflows.plugin import openvino_core, read_openvino, save_openvino

        def read(graph: Graph) -> Any:
            path = results.get(graph.file)
            if path is None:
                return read_openvino(model, graph)
            # From bytes, since Windows cannot delete a file that is still mapped.
            return openvino_core().read_model(path.read_bytes(), path.with_suffix(".bin").read_bytes())

        return model.changed(graphs=save_openvino(zip(graphs, map(read, graphs), strict=True), output))

    import onnx_ir as ir

    from stt_workflows.plugin import save_onnx

    def stored(graph: Graph) -> Graph:
        loaded = ir.external_data.load_to_model(ir.load(results.get(graph.file) or model.path(graph.file)))
        return save_onnx(loaded, output, graph.role, one_file=not graph.weights, like=graph)

    return model.changed(graphs=tuple(map(stored, graphs)))
