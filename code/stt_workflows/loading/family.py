"""What a family of models declares. The core and the generic passes know a model only through this."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, cast

from stt_workflows.devices.placement import Placement
from stt_workflows.errors import InputError
from stt_workflows.hearing.request import Request
from stt_workflows.model.family_traits import FamilyTraits, Settings
from stt_workflows.model.folder import Model
from stt_workflows.model.manifest import Graph

if TYPE_CHECKING:  # these load NumPy, which `validate` does without, though it imports the passes that use this module
    from stt_workflows.audio.samples import Samples
    from stt_workflows.devices.backend import Backend
    from stt_workflows.loading.loaded_model import LoadedModel
    from stt_workflows.model.tensors import Feeds

Sizes: TypeAlias = Mapping[str, Sequence[int]]
"""The sizes that the user wants pinned, by dimension."""
PinGraphs: TypeAlias = Callable[[Sequence[Graph]], Model]
"""From the pinning pass: makes, checks and saves a static graph for each description."""
SourceModel: TypeAlias = Callable[["Samples", Request], tuple[str, str | None]]
"""Gives the text of a whole recording, and its language. One that is more than its main library says what it is, in an
attribute `implementation`."""


@dataclass(frozen=True)
class StrongModel:
    """A model that is accurate enough to be the referee of others."""

    name: str
    """On the Hugging Face Hub."""
    languages: tuple[str, ...]
    """Empty if it is to be tried on any."""
    download_gb: float
    build_memory_gib: float


@dataclass(frozen=True)
class DefaultModel:
    """A model that `transcribe` may choose when the user names none."""

    name: str
    """On the Hugging Face Hub."""
    rank: int
    """Of the models that suit the speech and the machine, that of the lowest rank is taken."""
    build_memory_gib: float
    languages: tuple[str, ...] = ()
    """Empty for one that knows many, and tells them apart. The smallest of those detects the language."""
    refuses: tuple[str, ...] = ()
    """What it is not chosen for: "translate", "prompt", "beams", "max_new_tokens", or a list of "languages"."""


class Family(FamilyTraits[Settings], ABC):
    """Its module is imported just to recognise a model, so it imports heavy libraries inside its methods."""

    model_types: tuple[str, ...] = ()
    """The checkpoints that it takes, by the `model_type` in their config.json."""
    library_formats: tuple[str, ...] = ("pytorch",)
    """The formats that `load_in_library` opens. Any other is graphs for a backend."""
    source_libraries: tuple[str, ...] = ()
    """The distributions that `load_source` runs, the main one first. With none, the input row is our runtime's."""
    dimensions: tuple[str, ...] | None = None
    """The names that `sizes` may have, besides those of a user's own graph. With None, only pinning checks them."""
    workflows: Mapping[str, str] = {}
    """What `init` starts from, by "DEVICE" or "DEVICE.VENDOR": a shipped workflow's name, or an absolute path."""
    strong_model: StrongModel | None = None
    """What it offers as a referee. That is built by its workflow for the CPU."""
    default_models: tuple[DefaultModel, ...] = ()
    speaker_models: tuple[str, ...] = ()
    """Names that a workflow's `speaker_model` may give, and that `download_speaker_model` knows."""
    usage: str | None = None
    """The "Use" section of a package's README, where that for a recogniser does not fit."""

    @staticmethod
    def of(model: Model) -> Family[Any]:
        """The model's family, typed as the whole that it is."""
        return cast(Family[Any], model.family)

    def read_checkpoint(self, folder: Path) -> Settings:
        """Raises InputError for what it cannot honour. The weights may not be there yet."""
        raise self._lacks("read_checkpoint")

    def takes_graph_file(self, file: Path, vocabulary: Path | None) -> bool:
        """Whether another tool's export is this family's."""
        return False

    def read_graph_file(self, file: Path, graph: Graph, vocabulary: Path | None) -> tuple[Graph, Settings]:
        raise self._lacks("read_graph_file")

    def download_speaker_model(self, name: str, folder: Path) -> Model[Settings]:
        """Writes it there as a checkpoint, with its licence. Raises WorkError if it cannot be had."""
        raise self._lacks("download_speaker_model")

    def read_speaker_graph(self, file: Path, graph: Graph) -> tuple[Graph, Settings] | None:
        """For a user's own speaker encoder, if it is in this family's layout."""
        return None

    def export(self, model: Model[Settings], context: Any, opset: int) -> Model[Settings]:
        """Writes a checkpoint's ONNX graphs and its assets, as a pass does. `context` is the `PassContext`."""
        raise self._lacks("export")

    def static_graphs(self, model: Model[Settings], sizes: Sizes) -> Iterable[Graph]:
        """The graphs of every bucket, each with a `file` of its own and all its `sizes`."""
        raise self._lacks("static_graphs")

    def pin(self, model: Model[Settings], sizes: Sizes, context: Any, pin_graphs: PinGraphs) -> Model:
        return pin_graphs(list(self.static_graphs(model, sizes)))

    def sizes_of_shapes(self, model: Model[Settings], shapes: Sequence[Sequence[int]] | None) -> Sizes:
        """From Olive's `input_shapes`: by default, one shape for each input of the first graph."""
        expected = [list(port.shape) for port in model.manifest.graphs[0].inputs.values()]
        if not shapes or [len(shape) for shape in shapes] != [len(shape) for shape in expected]:
            raise InputError(f"input_shapes needs one shape for each input, in the form {expected}.")
        sizes = {}
        for dimensions, shape in zip(expected, shapes, strict=True):
            for dimension, size in zip(dimensions, shape, strict=True):
                if isinstance(dimension, str):
                    sizes[dimension] = [size]
        return sizes

    def pinning_advice(self, graphs: Sequence[Graph], is_own_package: bool) -> str | None:
        """For `inspect`, if it knows these dynamic graphs, and pinning them as they are would not do.

        `is_own_package` says that a model.json or config.json beside them names this family.
        """
        return None

    @abstractmethod
    def load(self, model: Model[Settings], backend: Backend) -> LoadedModel: ...

    def load_in_library(self, model: Model[Settings], placement: Placement) -> LoadedModel:
        """A recogniser that a library runs whole, on chunks that we cut: the checkpoint, for one."""
        raise self._lacks("load_in_library")

    def load_source(self, model: Model[Settings], placement: Placement) -> SourceModel:
        """The checkpoint as its library transcribes, with none of our cutting, decoding or vocabulary."""
        raise self._lacks("load_source")

    def languages(self, model: Model[Settings]) -> Sequence[str]:
        """Those that a request or a data set may name. Empty for any."""
        return ()

    def trained_languages(self, model: Model[Settings]) -> Sequence[str]:
        """Those that a server may say it knows. Empty if nothing tells."""
        return self.languages(model)

    def limited_to_languages(self, model: Model[Settings], languages: Sequence[str]) -> Settings:
        """Its settings, once pruning has left it only these."""
        raise self._lacks("limited_to_languages")

    def random_inputs(self, first: Model[Settings], last: Model[Settings]) -> Sequence[Feeds]:
        """For a family that takes no audio: what the models of a chain are measured on."""
        raise self._lacks("random_inputs")

    def requirements(self, model: Model[Settings]) -> Sequence[str]:
        """What a package installs besides its backend's. A bare name is kept at the release that is installed now."""
        return ()

    def readme_sections(self, model: Model[Settings]) -> Iterable[str]:
        """More for a package's README, in Markdown."""
        return ()

    def _lacks(self, method: str) -> InputError:
        return InputError(f"the family {type(self).__name__} has no `{method}`, which this needs.")
