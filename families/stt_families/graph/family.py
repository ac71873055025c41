"""The declaration for plain graphs."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from stt_families.graph.runner import GraphRunner, random_inputs
from stt_families.graph.settings import BATCH, GraphSettings
from stt_workflows.plugin import Backend, Family, Feeds, Graph, LoadedModel, Model, PinGraphs, Sizes

if TYPE_CHECKING:  # a package's runtime lacks it
    from stt_workflows.plugin import PassContext

_MAX_CASES = 8
_USAGE = """\
## Use

In a virtual environment of its own, from this folder: `python -m pip install -r requirements.txt`.

```python
import stt_workflows

model = stt_workflows.load(".")
outputs = model.run(array)  # or a dict of arrays by name; any batch size, and up to the largest pinned length
```"""


class PlainGraph(Family[GraphSettings]):
    settings = GraphSettings
    dimensions = (BATCH,)
    usage = _USAGE

    def takes_graph_file(self, file: Path, vocabulary: Path | None) -> bool:
        return vocabulary is None

    def read_graph_file(self, file: Path, graph: Graph, vocabulary: Path | None) -> tuple[Graph, GraphSettings]:
        """The first dimension that all inputs share is the batch, even where the export fixed it."""
        firsts = {port.shape[0] if port.shape else None for port in graph.inputs.values()}
        first = firsts.pop() if len(firsts) == 1 else None
        if isinstance(first, int):
            inputs = {name: port.changed(shape=(BATCH, *port.shape[1:])) for name, port in graph.inputs.items()}
            return graph.changed(inputs=inputs, sizes={BATCH: first}), GraphSettings(batch_dimension=BATCH)
        is_length = any(word in str(first).lower() for word in ("len", "time", "seq", "frame", "sample"))
        return graph, GraphSettings(batch_dimension=None if is_length else first)

    def pin(self, model: Model, sizes: Sizes, context: "PassContext", pin_graphs: PinGraphs) -> Model:
        if model.manifest.format != "openvino":
            from stt_families.graph.building import onnx_pinning

            return onnx_pinning.pin(model, sizes, context, pin_graphs)
        from stt_families.graph.building import openvino_pinning

        return openvino_pinning.pin(model, sizes, context)  # it makes the graphs itself, to repair them

    def load(self, model: Model, backend: Backend) -> LoadedModel:
        return GraphRunner(model, backend)

    def random_inputs(self, first: Model, last: Model[GraphSettings]) -> Sequence[Feeds]:
        """One for each pinned length, at the batch size of the export, which the input model is sure to take."""
        batch = last.settings.batch_dimension
        graphs = last.manifest.graphs
        rows = {batch: min(graph.sizes.get(batch, 1) for graph in first.manifest.graphs)} if batch else {}
        sizes = dict.fromkeys(tuple((graph.sizes | rows).items()) for graph in graphs)
        return [random_inputs(graphs[0], batch, dict(each)) for each in list(sizes)[:_MAX_CASES]]
