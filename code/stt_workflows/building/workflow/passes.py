"""A pass declares itself once: the schema, the help and the check of a chain all come from this."""

from abc import abstractmethod
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from stt_workflows.memory import return_freed_memory
from stt_workflows.model.folder import ASSETS, Model
from stt_workflows.model.manifest import CPU, Trait
from stt_workflows.records import Record

# Checking a workflow imports this module, and must stay quick. So what runs a model is imported only when it is needed.
if TYPE_CHECKING:
    from stt_workflows.building.datasets.dataset import Dataset
    from stt_workflows.devices.backend import Backend
    from stt_workflows.loading.loaded_model import LoadedModel


@dataclass
class PassContext:
    output: Path
    """The new model's folder. It already holds the input's assets."""
    threads: int | None = None
    data: "Dataset | None" = None
    """The data set that the pass's `data_config` option names."""
    notes: dict[str, Any] = field(default_factory=dict)
    """Facts for the report, as JSON values."""
    warnings: list[str] = field(default_factory=list)
    is_reusable: bool = True
    """Set it to False if the result may be a matter of luck, as after a time-out. The next run then tries again."""
    allow_inexact_padding: bool = False
    """A pinning pass sets it, where the user accepts that padding changes the outputs."""

    def asset(self, name: str) -> Path:
        """Where to write a file that is not a graph."""
        (self.output / ASSETS).mkdir(exist_ok=True)
        return self.output / ASSETS / name

    def written(self, model: Model) -> Model:
        """The pass's result as it now lies in `output`, so that it can be run."""
        return Model(self.output, model.manifest).changed(files={}, hashes={})

    def load(self, model: Model) -> "LoadedModel":
        """On the CPU."""
        from stt_workflows.loading.packages import load_model

        return_freed_memory()
        return load_model(model, CPU, self.threads)

    def backend(self, model: Model) -> "Backend":
        """On the CPU."""
        from stt_workflows.devices.installed import backend_name, find_backend
        from stt_workflows.devices.placement import Placement

        return find_backend(backend_name(model.manifest.format))(model, Placement(model.folder, CPU, self.threads))

    def difference(self, before: Model, after: Model) -> float | None:
        """Between their outputs for a fixed input. None if the first does not take the size that was guessed."""
        from stt_workflows.model.tensors import relative_difference

        loaded = self.load(before)
        try:
            expected = loaded.probe()
        except Exception:  # the libraries have no common base for their exceptions
            if loaded.probe_may_not_fit:
                return None
            raise
        del loaded  # one model in memory at a time
        return float(f"{relative_difference(expected, self.load(after).probe()):.2g}")


class Pass(Record):
    """Reads one model folder and writes another. Its fields are its options.

    A pass's module is imported just to check a workflow, so it imports heavy libraries inside `run`.
    """

    takes: ClassVar[tuple[str, ...]]
    gives: ClassVar[str | None] = None
    """None for the format that it took."""
    families: ClassVar[tuple[str, ...] | None] = None
    """None for any."""
    needs: ClassVar[tuple[Trait, ...]] = ()
    refuses: ClassVar[tuple[Trait, ...]] = ()
    adds: ClassVar[tuple[Trait, ...]] = ()
    stands_in: ClassVar[str | None] = None
    """A notice for a pass that has the name of one of Olive's, and gives something else."""
    version: ClassVar[int] = 1
    """Raise it whenever the same input and options would give another output."""
    libraries: ClassVar[tuple[str, ...]] = ()
    """The distributions whose versions belong in the cache key."""

    @abstractmethod
    def run(self, model: Model, context: PassContext) -> Model:
        """Write the graphs into `context.output`, and return `model.changed(...)` to describe them."""

    def check_installed(self) -> None:
        """Raises InputError if a library that it needs is missing. It is called before the first pass runs."""

    def check_data(self, data: "Dataset") -> None:
        """Raises InputError if its data set will not do. It is called before the model is downloaded."""

    def added_traits(self) -> tuple[Trait, ...]:
        return self.adds

    def preserves_output(self) -> bool:
        """If so, the chain compares the logits before and after, and stops at a difference."""
        return False

    def data_name(self) -> str | None:
        """The data config that it calibrates on."""
        name: str | None = getattr(self, "data_config", None)
        return name

    def pinned_dimensions(self) -> tuple[str, ...]:
        """The dimensions that its `sizes` option names, so that a misspelt one is found before any work."""
        return ()

    def environment(self) -> object:
        """Anything else that the result depends on, as JSON values for the cache key."""
        return None

    def ignored_options(self) -> dict[str, str]:
        """Options that are accepted for Olive's sake and have no effect here, each with the reason."""
        return {}
