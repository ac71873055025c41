"""Checks a package's files against their hashes, and a device against the package's known answer."""

import math
import platform
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

from stt_workflows import __version__
from stt_workflows.errors import InputError, one_line
from stt_workflows.model.folder import Model
from stt_workflows.model.manifest import Accelerator, Source
from stt_workflows.records import Record
from stt_workflows.runtime.known_answer import KnownAnswer
from stt_workflows.runtime.loading import accelerator_for, load_unchecked
from stt_workflows.runtime.placement import DeviceUnavailableError, Placement
from stt_workflows.runtime.recogniser import Recogniser


class Trial(Record):
    bucket: int | None = None
    """The size that the graphs are pinned to, where each bucket is tried apart."""
    text: str | None = None
    difference: float | None = None
    """Of the scores from the CPU's, as a share of their size."""
    mistake: str | None = None
    load_s: float | None = None
    work_s: float | None = None
    """Of the first run, with no warm-up."""


class Verification(Record):
    """All that `verify --report` writes. It names no user, machine or path."""

    stt_workflows: str = __version__
    system: str
    processor: str
    python: str
    source: Source
    passes: list[str]
    files: int
    are_hashed: bool
    """False for a package of the first release, which lists only sizes."""
    device_requested: str
    device: str | None = None
    """The one that really ran."""
    runtime: str | None = None
    driver: str | None = None
    note: str | None = None
    expected_text: str | None = None
    trials: list[Trial] = []

    @property
    def is_right(self) -> bool:
        return bool(self.trials) and not any(each.mistake for each in self.trials)


def verify(package: Model, device: str | None, threads: int | None) -> Verification:
    """Raises InputError for damage. A device that is named gets no fallback."""
    package.check_hashes()
    manifest, accelerator = package.manifest, accelerator_for(package, device)
    result = Verification(
        system=f"{platform.system()} {platform.version()} {platform.machine()}",
        processor=platform.processor(),
        python=platform.python_version(),
        source=manifest.source,
        passes=[each.type for each in manifest.passes],
        files=len(manifest.files),
        are_hashed=bool(manifest.hashes),
        device_requested=accelerator.device,
    )
    if not (known := KnownAnswer.read(package) or _answer_of_this_cpu(package, threads)):
        return result.changed(note="The package carries no known answer. Run its workflow again.")
    result = result.changed(expected_text=known.answer.text)
    for each in (accelerator.device, *[accelerator.fallback] * bool(accelerator.fallback and not device)):
        providers = accelerator.execution_providers if each == accelerator.device else ()
        alone = accelerator.changed(device=each, fallback=None, execution_providers=providers)
        try:
            return _tried(result, package, known, alone, threads)
        except DeviceUnavailableError as error:
            result = result.changed(note=error.reason)
    return result


def _answer_of_this_cpu(package: Model, threads: int | None) -> KnownAnswer | None:
    """For a package of the first release. The sample comes only with the whole project."""
    from stt_workflows.packaging.known_answer import answer_on_cpu

    try:
        return answer_on_cpu(package, threads)
    except InputError:
        return None


def _tried(
    result: Verification, package: Model, known: KnownAnswer, accelerator: Accelerator, threads: int | None
) -> Verification:
    trials = []
    for bucket, model in _buckets(package) if accelerator.device != "cpu" else [(None, package)]:
        placement, started = Placement(package.folder, accelerator, threads), time.perf_counter()
        try:
            loaded, backend = load_unchecked(model, placement)
            if isinstance(loaded, Recogniser) and loaded.window < len(known.samples):
                continue
            opened_s, compiled_s = time.perf_counter() - started, placement.compile_s
            result = result.changed(driver=backend and backend.driver())
            found = known.compare(loaded)
            if found.difference is not None and not math.isfinite(found.difference):
                found = replace(found, difference=None)  # JSON has no infinity
            load_s = opened_s + placement.compile_s - compiled_s
            times = {"load_s": round(load_s, 2), "work_s": round(time.perf_counter() - started - load_s, 3)}
            trials.append(Trial(bucket=bucket, **vars(found), **times))
        except InputError:
            raise
        except Exception as error:  # the libraries have no common base for their exceptions
            trials.append(Trial(bucket=bucket, mistake=one_line(error).removeprefix(f"{package.folder}: ")))
        result = result.changed(device=placement.device, runtime=placement.runtime)
    return result.changed(trials=trials)


def _buckets(package: Model) -> Iterator[tuple[int | None, Model]]:
    """Each as a model of its own, since an accelerator compiles each apart, and may get only one wrong."""
    axis, graphs = package.family.bucket_axis or "", package.manifest.graphs
    sizes: Sequence[int | None] = sorted({graph.sizes[axis] for graph in graphs if axis in graph.sizes})
    for size in sizes or [None]:
        yield size, package.changed(graphs=tuple(graph for graph in graphs if graph.sizes.get(axis, size) == size))
