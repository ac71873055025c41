"""Checks a package's files against their hashes, and a device against the package's known answer."""

import importlib.util
import os
import platform
import time
from pathlib import Path

from stt_workflows.devices.backend import Backend
from stt_workflows.devices.placement import DeviceUnavailableError, Placement
from stt_workflows.errors import InputError, one_line
from stt_workflows.loading.cpu_answer import SPOKEN, answer_on_cpu, sample
from stt_workflows.loading.device_check import driver_of
from stt_workflows.loading.known_answer import KnownAnswer, are_alike, only_bucket, quiet_transcript
from stt_workflows.loading.loaded_model import LoadedModel, Recogniser
from stt_workflows.loading.packages import accelerator_for, load_unchecked
from stt_workflows.model.folder import Model
from stt_workflows.model.integrity import check_every_file
from stt_workflows.model.manifest import Accelerator, Source
from stt_workflows.records import Record
from stt_workflows.version import __version__


class Trial(Record):
    bucket: int | None = None
    """The size that its graphs are pinned to."""
    text: str | None = None
    difference: float | None = None
    """Of the scores from the known ones, as a share of their size."""
    mistake: str | None = None
    compile_s: float | None = None
    work_s: float | None = None
    """Of the first run, with no warm-up."""


class Verification(Record):
    """All that `verify --report` writes."""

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
    notes: list[str] = []
    trials: list[Trial] = []

    @property
    def is_right(self) -> bool:
        return self.device is not None and not any(each.mistake for each in self.trials)

    def noting(self, note: str) -> "Verification":
        return self.changed(notes=[*self.notes, note])


def verify(package: Model, device: str | None, threads: int | None) -> Verification:
    """Raises InputError for damage. A device that is named gets no fallback."""
    check_every_file(package)
    manifest = package.manifest
    accelerator = accelerator_for(package, device)
    result = Verification(
        system=f"{platform.system()} {platform.version()} {platform.machine()}",
        processor=platform.processor(),
        python=platform.python_version(),
        source=manifest.source.changed(name=_without_paths(manifest.source.name, package)),
        passes=[each.type for each in manifest.passes],
        files=len(manifest.files),
        are_hashed=bool(manifest.hashes),
        device_requested=accelerator.device,
    )
    devices = [accelerator.device]
    if accelerator.fallback and not device:
        devices.append(accelerator.fallback)
    for each in devices:
        providers = accelerator.execution_providers if each == accelerator.device else ()
        alone = accelerator.changed(device=each, fallback=None, execution_providers=providers)
        try:
            return _tried(result, package, alone, threads)
        except DeviceUnavailableError as error:
            result = result.noting(error.reason)
    return result


def _tried(result: Verification, package: Model, accelerator: Accelerator, threads: int | None) -> Verification:
    placement = Placement(package.folder, accelerator, threads)
    loaded, backend = load_unchecked(package, placement)
    known = KnownAnswer.read(package)
    has_sample = importlib.util.find_spec("stt_workflows.sample") is not None  # a package's own runtime lacks it
    if not known and has_sample and placement.target != "cpu":
        known, _ = answer_on_cpu(package, threads)
        if known:
            result = result.noting("The package carries no known answer, so this machine's CPU has given one.")
    if known:
        result = result.changed(trials=[_trial(loaded, backend, known, bucket) for bucket in sorted(known.answers)])
    else:
        result = _without_an_answer(result, loaded if has_sample else None)
    return result.changed(device=placement.device, runtime=placement.runtime, driver=driver_of(backend))


def _trial(loaded: LoadedModel, backend: Backend | None, known: KnownAnswer, bucket: int) -> Trial:
    compiled_s = loaded.placement.compile_s
    started = time.perf_counter()
    try:
        found = known.compare(only_bucket(loaded, backend, bucket), bucket)
    except InputError:
        raise
    except Exception as error:  # the libraries have no common base for their exceptions
        return Trial(bucket=bucket or None, mistake=_without_paths(one_line(error), loaded.model))
    compile_s = loaded.placement.compile_s - compiled_s
    times = {"compile_s": round(compile_s, 2), "work_s": round(time.perf_counter() - started - compile_s, 3)}
    return Trial(bucket=bucket or None, **vars(found), **times)


def _without_an_answer(result: Verification, loaded: LoadedModel | None) -> Verification:
    """All that is known is what the sample says, and a model of another language may make anything of that."""
    result = result.noting("The package carries no known answer. Run its workflow again to get one.")
    if not isinstance(loaded, Recogniser):
        return result
    text = quiet_transcript(loaded, sample()).text
    if text and not are_alike(SPOKEN, text):
        return result.noting(f'It hears "{text[:80]}" for "{SPOKEN}", which is wrong if it knows English.')
    return result.changed(trials=[Trial(text=text, mistake=None if text else f'it hears nothing for "{SPOKEN}"')])


def _without_paths(text: str, package: Model) -> str:
    """The report is for sending on."""
    home = Path(os.path.expanduser("~"))  # noqa: PTH111  (Path's raises where there is none)
    for folder, name in ((package.folder.resolve(), "PACKAGE"), (home, "~")):
        text = text.removeprefix(f"{package.folder}: ").replace(str(folder), name) if folder.parent != folder else text
    return text
