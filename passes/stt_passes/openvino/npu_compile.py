from concurrent.futures import ThreadPoolExecutor
from typing import Any, Literal

from pydantic import Field

from stt_workflows.plugin import Graph, Model, NpuCompiler, Pass, PassContext, WorkError, track, usable_cores

_MEMORY_BASE_MIB = 1000
_MEMORY_PER_SIZE = 10
_MOST_AT_ONCE = 8


class OpenVINONpuCompile(Pass):
    """Asks Intel's compiler whether each graph will load on an NPU, and for its estimate of the time.

    It fails if an activation leaves the range of fp16, in which an NPU computes. The blobs are
    not shipped, since they fit only one driver: the runtime compiles on first use and keeps its own.
    """

    takes = ("openvino",)
    needs = ("static",)
    libraries = ("openvino",)
    version = 3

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
        _check_fp16_range(model, context)  # first, since compiling takes minutes
        compiler = NpuCompiler.find()
        if compiler:
            model, rows = self._compile(compiler, model, context)
            context.notes["compiler"] = compiler.description
        else:
            message = f"Not compiled: there is no NPU compiler here. {NpuCompiler.HOW_TO_GET}"
            context.warnings.append(message)
            rows = [
                {"graph": graph.file, "vendor": "intel", "platform": platform, "ok": None, "message": message}
                for platform in self._platforms()
                for graph in model.manifest.graphs
            ]
        context.notes["npu_compilation"] = rows
        model.copy_graphs(context.output)
        return model

    def _compile(self, compiler: NpuCompiler, model: Model, context: PassContext) -> tuple[Model, list[dict[str, Any]]]:
        def bucket(graph: Graph) -> int:
            """The length of audio that it is pinned to, or 0 if it serves every length."""
            return graph.sizes.get(model.family.bucket_axis or "", 0)

        kept = sorted(model.manifest.graphs, key=bucket)
        smallest = min(filter(None, map(bucket, kept)), default=0)
        jobs = [(graph, platform) for graph in kept for platform in self._platforms()]
        rows = []

        def compiled(graph: Graph, platform: str) -> Any:
            files = [model.path(name) for name in (graph.file, graph.weights) if name]
            return compiler.compile(files, platform, self.time_limit_s, model.family.cache_prefixes)

        pool = ThreadPoolExecutor(_compilers_at_once(model))
        try:
            futures = [pool.submit(compiled, *job) for job in jobs]
            for (graph, platform), future in track(list(zip(jobs, futures, strict=True)), "Compiling", "graph"):
                if graph not in kept:
                    continue
                result = future.result()
                context.is_reusable &= result.ok  # a time-out or a crash may be the machine's doing
                if result.timed_out and bucket(graph) > smallest:
                    kept = [each for each in kept if bucket(each) < bucket(graph)]
                    # All that are left are of the same or a larger bucket.
                    pool.shutdown(wait=False, cancel_futures=True)
                    context.warnings.append(f"{result.message} The package stops at the bucket of {bucket(kept[-1])}.")
                elif not result.ok:
                    context.warnings.append(f"The compiler for {platform} refused {result.message}")
                row = {"graph": graph.file, "vendor": "intel", "platform": platform, "ok": result.ok}
                rows.append(row | {"estimated_ms": result.estimated_ms, "message": result.message})
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            compiler.stop()
        files_kept = {graph.file for graph in kept}
        return model.changed(graphs=tuple(kept)), [row for row in rows if row["graph"] in files_kept]


def _check_fp16_range(model: Model, context: PassContext) -> None:
    from stt_passes.fp16 import FP16_MAX
    from stt_passes.openvino.fp16_range import largest_activation

    largest = largest_activation(model, context)
    context.notes["largest_activation"] = f"{largest.largest_value:.0f} of fp16's {FP16_MAX:.0f}"
    if largest.is_squared and not largest.largest_value <= FP16_MAX:
        raise WorkError(
            f"{largest.node} squares a value of {largest.peak:.0f}, which is then beyond fp16. An NPU may give "
            'wrong results. Add {"type": "OnnxFitFp16"} before OpenVINOConversion.'
        )
    if not largest.peak <= FP16_MAX:
        raise WorkError(
            f"{largest.node} reaches {largest.peak:.0f}, beyond fp16. An NPU would give wrong results, so build "
            "this model for the CPU."
        )


def _compilers_at_once(model: Model) -> int:
    """One keeps little more than one core busy."""
    import psutil

    fitting = psutil.virtual_memory().available / 2**20 // (_MEMORY_BASE_MIB + _MEMORY_PER_SIZE * model.size_mib())
    return max(1, min(usable_cores(), int(fitting), _MOST_AT_ONCE))
