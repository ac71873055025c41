"""A pass declares itself once: the schema, the help and the check of a chain all come from this."""

from abc import abstractmethod
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from stt_workflows.model.folder import Model
from stt_workflows.model.manifest import Format, Trait
from stt_workflows.records import Record

if TYPE_CHECKING:
    from stt_workflows.data.datasets.dataset import Dataset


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


class Pass(Record):
    """Reads one model folder and writes another. Its fields are its options.

    A pass's module is imported just to check a workflow, so it imports heavy libraries inside `run`.
    """

    takes: ClassVar[tuple[Format, ...]]
    gives: ClassVar[Format | None] = None
    """None for the format that it took."""
    families: ClassVar[tuple[str, ...] | None] = None
    """None for any."""
    needs: ClassVar[tuple[Trait, ...]] = ()
    refuses: ClassVar[tuple[Trait, ...]] = ()
    adds: ClassVar[tuple[Trait, ...]] = ()
    version: ClassVar[int] = 1
    """Raise it whenever the same input and options would give another output."""
    libraries: ClassVar[tuple[str, ...]] = ()
    """The distributions whose versions belong in the cache key."""

    @abstractmethod
    def run(self, model: Model, context: PassContext) -> Model:
        """Write the graphs into `context.output`, and return `model.changed(...)` to describe them."""

    def added_traits(self) -> tuple[Trait, ...]:
        return self.adds

    def preserves_output(self) -> bool:
        """If so, the engine compares the logits before and after, and stops at a difference."""
        return False

    def data_name(self) -> str | None:
        """The data config that it calibrates on."""
        name: str | None = getattr(self, "data_config", None)
        return name

    def environment(self) -> object:
        """Anything else that the result depends on, as JSON values for the cache key."""
        return None

    def ignored_options(self) -> dict[str, str]:
        """Options that are accepted for Olive's sake and have no effect here, each with the reason."""
        return {}
