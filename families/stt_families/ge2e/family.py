"""The GE2E family's declaration."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from stt_families.ge2e.encoder import GraphGe2e
from stt_families.ge2e.settings import LSTM_STEP, ROWS, Ge2eSettings
from stt_workflows.plugin import Backend, Family, Graph, InputError, Model, Placement, Sizes, SpeakerEncoder

if TYPE_CHECKING:  # a package's runtime lacks it
    from stt_workflows.plugin import PassContext

_PINNED_ROWS = 32


class Ge2e(Family[Ge2eSettings]):
    settings = Ge2eSettings
    dimensions = (ROWS,)
    speaker_models = ("resemblyzer",)

    def download_speaker_model(self, name: str, folder: Path) -> Model[Ge2eSettings]:
        from stt_families.ge2e.building.resemblyzer import download

        return download(folder)

    def export(self, model: Model, context: "PassContext", opset: int) -> Model:
        from stt_families.ge2e.building.export import export

        return export(model, context, opset)

    def static_graphs(self, model: Model, sizes: Sizes) -> Iterable[Graph]:
        rows, *others = sizes.get(ROWS, [_PINNED_ROWS])
        if others:
            raise InputError(f'a speaker encoder is pinned to one size. Give one number for "{ROWS}".')
        (graph,) = model.graphs(LSTM_STEP)
        return [graph.changed(file=f"{LSTM_STEP}_{rows}", sizes={ROWS: rows})]

    def load(self, model: Model, backend: Backend) -> SpeakerEncoder:
        return GraphGe2e(model, backend)

    def load_in_library(self, model: Model, placement: Placement) -> SpeakerEncoder:
        from stt_families.ge2e.building.pytorch import TorchGe2e

        return TorchGe2e(model, placement)
