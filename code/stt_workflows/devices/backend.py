"""What a backend declares: its devices and requirements, and how it compiles a graph and holds tensors."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from stt_workflows.devices.encoder_decoder import EncoderDecoder
from stt_workflows.devices.placement import Placement
from stt_workflows.model.folder import Model
from stt_workflows.model.manifest import Device, Graph
from stt_workflows.model.tensors import Feeds, Tensor


class Session(ABC):
    """One compiled graph."""

    output_names: Sequence[str]
    keeps_rows_apart = False
    """Whether a row's results are the same to the last bit, whatever rows it is run with."""

    @abstractmethod
    def run(self, feeds: Mapping[str, Tensor], outputs: Sequence[str]) -> Sequence[Tensor]:
        """A feed is the backend's own tensor or a NumPy array. The results need only last until the next run."""

    def run_ahead(self, feeds: Callable[[], Feeds], outputs: Sequence[str]) -> Callable[[], Sequence[Tensor]] | None:
        """If it can run in the background, it begins to, and gives a function that waits for the results."""
        return None

    def fetch(self, feeds: Mapping[str, Tensor]) -> Feeds:
        """Runs it, and copies every output to the host."""
        results = self.run(feeds, self.output_names)
        return {name: np.asarray(each).copy() for name, each in zip(self.output_names, results, strict=True)}


class _GuardedSession(Session):
    """On an accelerator. After a fault, the same call goes to the fallback's session."""

    def __init__(self, obtain: Callable[[], Session], placement: Placement, refuses_nan: bool) -> None:
        self._obtain = obtain
        self._placement = placement
        self._refuses_nan = refuses_nan
        self.output_names = obtain().output_names

    def run(self, feeds: Mapping[str, Tensor], outputs: Sequence[str]) -> Sequence[Tensor]:
        return self._placement.guarded(functools.partial(self._checked, feeds, outputs))

    def _checked(self, feeds: Mapping[str, Tensor], outputs: Sequence[str]) -> Sequence[Tensor]:
        results = self._obtain().run(feeds, outputs)
        if self._refuses_nan and self._placement.target != "cpu":
            for name, each in zip(outputs, results, strict=True):
                if isinstance(each, np.ndarray) and each.dtype.kind == "f" and np.isnan(each).any():
                    raise FloatingPointError(f'its output "{name}" holds NaN')
        return results


class Backend(ABC):
    name: ClassVar[str]
    """For reports and messages."""
    formats: ClassVar[tuple[str, ...]]
    vendor: ClassVar[str | None] = None
    """Whose emulator it has, for reports."""

    def __init__(self, model: Model, placement: Placement) -> None:
        self.model = model
        self.placement = placement
        placement.choose(self.name, self.obstacle)

    @property
    def runtime(self) -> str:
        """Its name, with any setting that a report should show."""
        return self.name

    @classmethod
    @abstractmethod
    def devices(cls, device: Device) -> Sequence[str]:
        """The names of those of this kind that it can use here."""

    @classmethod
    def prefers(cls, model: Model) -> bool:
        """Asked of a backend that is named FORMAT.DEVICE: whether it takes this model from the format's own."""
        return True

    @classmethod
    def requirements(cls, model: Model) -> Sequence[str]:
        """What a package installs. A bare name is kept at the release that is installed now."""
        return ()

    def requirement_markers(self) -> dict[str, str]:
        """Asked once it has run the model. For a requirement that it did without: pip's marker of who needs it."""
        return {}

    @classmethod
    def int8_sums_saturate(cls) -> bool:
        """Whether the library's own INT8 kernels overflow on this CPU, with weights that use all 8 bits."""
        return False

    @classmethod
    def emulator_obstacle(cls) -> str | None:
        """Why it cannot honour a placement's `is_emulated` here."""
        return f"{cls.name} has no emulator of an NPU."

    @classmethod
    def npu_tools(cls) -> Sequence[str]:
        """Lines for `devices`, on a compiler or an emulator of its own."""
        return ()

    @classmethod
    def npu_verdict(cls, file: Path, is_static: bool) -> str | None:
        """A line for `inspect`: what that compiler says of a graph."""
        return None

    def driver(self) -> str | None:
        """Names the target and its driver's version. With None, the known answer is checked at every load."""
        return None

    def obstacle(self, device: Device) -> str | None:
        """Why the model cannot run on `device`, if that is known before compiling."""
        return None if self.devices(device) else f"{self.name} finds no {device.upper()} on this machine."

    @abstractmethod
    def compile(self, graph: Graph, device: Device) -> Session:
        """Raises the library's own exception on failure."""

    def compile_edited(self, graph: Graph, edited: Any) -> Session:
        """For passes: a version of `graph` that is in memory, in the library's own form. This may change it."""
        raise NotImplementedError(f"{self.name} compiles only files")

    def encoder_decoder(self, watched: Sequence[tuple[int, int]]) -> EncoderDecoder | None:
        """Its own way to run the graphs together, if it has one. `watched` lists (layer, head) of cross-attention."""
        return None

    def zeros(self, shape: Sequence[int]) -> Tensor:
        """Memory that its sessions read in place, as for a cache. By default it is the host's, in float32."""
        return np.zeros(shape, np.float32)

    def session(self, graph: Graph) -> Session:
        if self.placement.before_use:
            self.placement.before_use(graph)
        obtain = functools.partial(self.placement.obtain, graph.file, functools.partial(self.compile, graph))
        if self.placement.target == "cpu":
            return obtain()
        return _GuardedSession(obtain, self.placement, refuses_nan=self._takes_audio)

    @functools.cached_property
    def _takes_audio(self) -> bool:
        return self.model.family.audio_role is not None

    def preload(self, graphs: Sequence[Graph]) -> None:
        """Compiling for the CPU keeps one core busy, so graphs that will all be needed are compiled two at a time."""
        missing = {graph.file: graph for graph in graphs if graph.file not in self.placement.compiled}
        if len(missing) < 2 or self.placement.target != "cpu" or self.placement.threads == 1:
            for graph in missing.values():
                self.session(graph)
            return
        with ThreadPoolExecutor(2) as pool:
            for file, job in {file: pool.submit(self.compile, each, "cpu") for file, each in missing.items()}.items():
                self.placement.obtain(file, functools.partial(self._awaited, missing[file], job))

    def _awaited(self, graph: Graph, job: Future[Session], device: Device) -> Session:
        return job.result() if device == "cpu" else self.compile(graph, device)
