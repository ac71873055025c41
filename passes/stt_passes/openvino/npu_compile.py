from typing import Any, Literal

from pydantic import Field

from stt_workflows.plugin import Model, Pass, PassContext


class OpenVINONpuCompile(Pass):
    """Asks Intel's compiler whether each graph will load on an NPU, and for its estimate of the time.

    It also checks that activations stay inside the range of fp16, in which an NPU computes. The blobs are
    not shipped, since they fit only one driver: the runtime compiles on first use and keeps its own.
    """

    takes = ("openvino",)
    needs = ("static",)
    libraries = ("openvino",)

    platforms: tuple[Literal["3720", "4000", "5010"], ...] = ()
    """3720 is Meteor Lake and Arrow Lake, 4000 Lunar Lake, 5010 Panther Lake. Default: the local NPU, else 4000."""
    time_limit_s: float = Field(300, gt=0)
    """For one graph. A bucket that exceeds it is left out, with the larger ones, if a smaller one compiles."""

    def environment(self) -> object:
        from stt_workflows.runtime.npu_compiler import find_compiler

        compiler = find_compiler()
        return [compiler and compiler.version, self._platforms()]

    def _platforms(self) -> tuple[str, ...]:
        from stt_workflows.runtime.npu_compiler import default_platform

        return self.platforms or (default_platform(),)

    def run(self, model: Model, context: PassContext) -> Model:
        from stt_passes.openvino.fp16_range import FP16_MAX, largest_activation
        from stt_workflows.runtime.npu_compiler import HOW_TO_GET, find_compiler

        if compiler := find_compiler():
            model, rows = self._compile(compiler, model, context)
            context.notes["compiler"] = compiler.description
        else:
            message = f"Not compiled: there is no NPU compiler here. {HOW_TO_GET}"
            context.warnings.append(message)
            rows = [
                {"graph": graph.file, "platform": platform, "ok": None, "message": message}
                for platform in self._platforms()
                for graph in model.manifest.graphs
            ]
        context.notes["npu_compilation"] = rows
        peak, node = largest_activation(model, context.threads)
        context.notes["largest_activation"] = f"{peak:.0f} of fp16's {FP16_MAX:.0f}"
        if not peak <= FP16_MAX:
            context.warnings.append(f"{node} reaches {peak:.0f}, beyond fp16. An NPU would give wrong results.")
        model.copy_graphs(context.output)
        return model

    def _compile(self, compiler: Any, model: Model, context: PassContext) -> tuple[Model, list[dict[str, Any]]]:
        from stt_workflows.progress import track

        kept = sorted(model.manifest.graphs, key=_bucket)
        smallest = min(filter(None, map(_bucket, kept)), default=0)
        rows = []
        for graph, platform in track(
            [(graph, platform) for graph in kept for platform in self._platforms()], "Compiling", "graph"
        ):
            if graph not in kept:
                continue
            files = [model.path(name) for name in (graph.file, graph.weights) if name]
            verdict = compiler.compile(files, platform, self.time_limit_s)
            if verdict.timed_out and _bucket(graph) > smallest:
                kept = [each for each in kept if _bucket(each) < _bucket(graph)]
                context.warnings.append(f"{verdict.message} The package stops at the bucket of {_bucket(kept[-1])}.")
            elif not verdict.ok:
                context.warnings.append(f"The compiler for {platform} refused {verdict.message}")
            rows.append(
                {
                    "graph": graph.file,
                    "platform": platform,
                    "ok": verdict.ok,
                    "estimated_ms": verdict.estimated_ms,
                    "message": verdict.message,
                }
            )
        files_kept = {graph.file for graph in kept}
        return model.changed(graphs=tuple(kept)), [row for row in rows if row["graph"] in files_kept]


def _bucket(graph: Any) -> int:
    """The length of audio that a graph is pinned to, or 0 if it serves every length."""
    return int(graph.sizes.get("positions") or graph.sizes.get("samples") or 0)
