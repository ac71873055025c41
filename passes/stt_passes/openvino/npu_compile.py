from typing import Any, Literal

from pydantic import Field

from stt_workflows.plugin import Graph, Model, NpuCompiler, Pass, PassContext, track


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
        compiler = NpuCompiler.find()
        return [compiler and compiler.version, self._platforms()]

    def _platforms(self) -> tuple[str, ...]:
        return self.platforms or (NpuCompiler.default_platform(),)

    def run(self, model: Model, context: PassContext) -> Model:
        from stt_passes.openvino.fp16_range import FP16_MAX, largest_activation

        if compiler := NpuCompiler.find():
            model, rows = self._compile(compiler, model, context)
            context.notes["compiler"] = compiler.description
        else:
            message = f"Not compiled: there is no NPU compiler here. {NpuCompiler.HOW_TO_GET}"
            context.warnings.append(message)
            rows = [
                {"graph": graph.file, "platform": platform, "ok": None, "message": message}
                for platform in self._platforms()
                for graph in model.manifest.graphs
            ]
        context.notes["npu_compilation"] = rows
        peak, node = largest_activation(model, context)
        context.notes["largest_activation"] = f"{peak:.0f} of fp16's {FP16_MAX:.0f}"
        if not peak <= FP16_MAX:
            context.warnings.append(f"{node} reaches {peak:.0f}, beyond fp16. An NPU would give wrong results.")
        model.copy_graphs(context.output)
        return model

    def _compile(self, compiler: NpuCompiler, model: Model, context: PassContext) -> tuple[Model, list[dict[str, Any]]]:
        def bucket(graph: Graph) -> int:
            """The length of audio that it is pinned to, or 0 if it serves every length."""
            return graph.sizes.get(model.family.bucket_axis or "", 0)

        kept = sorted(model.manifest.graphs, key=bucket)
        smallest = min(filter(None, map(bucket, kept)), default=0)
        rows = []
        for graph, platform in track(
            [(graph, platform) for graph in kept for platform in self._platforms()], "Compiling", "graph"
        ):
            if graph not in kept:
                continue
            files = [model.path(name) for name in (graph.file, graph.weights) if name]
            result = compiler.compile(files, platform, self.time_limit_s)
            if result.timed_out and bucket(graph) > smallest:
                kept = [each for each in kept if bucket(each) < bucket(graph)]
                context.warnings.append(f"{result.message} The package stops at the bucket of {bucket(kept[-1])}.")
            elif not result.ok:
                context.warnings.append(f"The compiler for {platform} refused {result.message}")
            row = {"graph": graph.file, "platform": platform, "ok": result.ok}
            rows.append(row | {"estimated_ms": result.estimated_ms, "message": result.message})
        files_kept = {graph.file for graph in kept}
        return model.changed(graphs=tuple(kept)), [row for row in rows if row["graph"] in files_kept]
