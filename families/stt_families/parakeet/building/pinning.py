"""The static graphs that Parakeet needs: an encoder for each length, and one step of the transducer."""

from collections.abc import Iterator

from stt_families.parakeet.settings import CONFORMER, ParakeetSettings
from stt_workflows.plugin import RATE, Graph, InputError, Model, Sizes

_USUAL_SECONDS = (10, 30)  # few, since an NPU holds the weights anew for each
_POSITIONS_STEP = 16  # an NPU works in multiples of this


def static_graphs(model: Model[ParakeetSettings], sizes: Sizes) -> Iterator[Graph]:
    settings = model.settings
    for seconds in sorted(set(sizes.get("seconds", _USUAL_SECONDS))):
        positions = -(-seconds * RATE // settings.stride)
        if positions > settings.most_positions:
            longest = settings.most_positions * settings.stride // RATE
            raise InputError(f"a bucket holds at most {longest} seconds, not {seconds}. Longer audio is cut to fit.")
        positions = min(positions + -positions % _POSITIONS_STEP, settings.most_positions)
        pinned = {"frames": positions * settings.subsampling, "distances": 2 * positions}
        yield model.graphs(CONFORMER)[0].changed(file=f"{CONFORMER}_{seconds}s", sizes=pinned)
    yield from (graph.changed(sizes={"rows": 1}) for graph in model.manifest.graphs if graph.role != CONFORMER)
