"""Trusts an accelerator with a bucket only once it has given that bucket's known answer, with this driver."""

from stt_workflows.devices.backend import Backend
from stt_workflows.loading.known_answer import KnownAnswer, bucket_of, only_bucket
from stt_workflows.loading.loaded_model import LoadedModel
from stt_workflows.model.manifest import Graph
from stt_workflows.model.passed_checks import PassedCheck


def driver_of(backend: Backend | None) -> str | None:
    try:
        return backend.driver() if backend and backend.placement.target != "cpu" else None
    except Exception:  # a device that cannot even say this will fail its check, with a better message
        return None


class DeviceCheck:
    def __init__(self, loaded: LoadedModel, backend: Backend | None, known: KnownAnswer) -> None:
        self._loaded = loaded
        self._backend = backend
        self._known = known
        self._placement = loaded.placement
        self._target = loaded.placement.target
        self._driver = driver_of(backend)
        self._unchecked = set(known.answers)

    def begin(self) -> None:
        """Checks the smallest bucket now. Each other one costs a compilation, so it waits until it is needed."""
        self._placement.before_use = self._before_use
        self._check(min(self._unchecked))

    def _before_use(self, graph: Graph) -> None:
        bucket = bucket_of(self._loaded.model, graph) if self._unchecked else None
        if bucket is not None and bucket in self._unchecked:
            self._check(bucket)

    def _check(self, bucket: int) -> None:
        self._unchecked.remove(bucket)
        passed = PassedCheck(self._loaded.model.manifest.hashes, self._placement.runtime, self._driver, bucket)
        if self._driver and passed.is_recorded():
            return
        try:
            mistake = self._placement.guarded(lambda: self._mistake(bucket))
            if mistake:
                device = self._target.upper()
                self._placement.give_up(f"The {device} gives a wrong answer for the package's own sample: {mistake}.")
        except BaseException:
            self._unchecked.add(bucket)  # without a fallback, the next caller must be refused too
            raise
        if self._driver and self._placement.target == self._target:
            passed.record()

    def _mistake(self, bucket: int) -> str | None:
        if self._placement.target != self._target:  # it was given up meanwhile, which has been said
            return None
        return self._known.compare(only_bucket(self._loaded, self._backend, bucket), bucket).mistake
