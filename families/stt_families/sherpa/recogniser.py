"""A model in sherpa-onnx itself. It is cut and decoded as an app would do it there, with none of our retries."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from numpy.typing import NDArray

from stt_families.sherpa.files import DETECTOR_FILE, TOKENS_FILE
from stt_workflows.plugin import (
    RATE,
    Chunk,
    Cutter,
    Decoder,
    Device,
    InputError,
    Model,
    Placement,
    Recogniser,
    Request,
    Segment,
    require_extra,
    usable_cores,
)

_USUAL_PIECE_S = 20.0


def longest_piece_s(model: Model) -> float:
    return model.manifest.segmentation.max_segment_s or _USUAL_PIECE_S


class SherpaRecogniser(Recogniser):
    gives_logits = False
    is_reviewed = False
    takes_prompt = False

    def __init__(self, model: Model, placement: Placement, window: int) -> None:
        require_extra("sherpa", "sherpa_onnx", "A package for sherpa-onnx")
        from stt_families.sherpa.cutter import Detectors

        placement.choose("sherpa-onnx", _obstacle)
        super().__init__(model, placement)
        self.window = window
        segmentation = model.manifest.segmentation
        if not segmentation.skip_silence:
            raise InputError("sherpa-onnx's speech detector always leaves out long pauses. Remove skip_silence.")
        self._longest_piece = round(longest_piece_s(model) * RATE)
        if self._longest_piece > window:
            raise InputError(f"In sherpa-onnx, this model takes at most {window // RATE} s. Lower max_segment_s.")
        self._longest_pause = round(segmentation.max_pause_s * RATE)
        self._detectors = Detectors(model.path(DETECTOR_FILE), self._longest_piece)

    @abstractmethod
    def segment_of(self, chunk: Chunk, request: Request) -> Segment | None: ...

    def own_cutter(self) -> Cutter:
        from stt_families.sherpa.cutter import SherpaCutter

        return SherpaCutter(self._detectors, self._longest_piece, self._longest_pause)

    def decoder(self, request: Request) -> Decoder:
        return _Decoder(self, request)

    def logits(self, chunk: Chunk) -> NDArray[Any]:
        raise TypeError("sherpa-onnx gives no logits")

    def library_recogniser(self, factory_name: str, **options: Any) -> Any:
        """From that method of sherpa-onnx's OfflineRecognizer. It is made once for each set of options."""

        def load(device: Device) -> Any:
            import sherpa_onnx

            factory: Callable[..., Any] = getattr(sherpa_onnx.OfflineRecognizer, factory_name)
            graphs = {graph.role: str(self.model.path(graph.file)) for graph in self.model.manifest.graphs}
            threads = self.placement.threads or usable_cores()
            return factory(**graphs, tokens=str(self.model.path(TOKENS_FILE)), num_threads=threads, **options)

        return self.placement.obtain(" ".join(["the model", *options.values()]), load)


class _Decoder(Decoder):
    def __init__(self, recogniser: SherpaRecogniser, request: Request) -> None:
        self._recogniser = recogniser
        self._request = request

    def feed(self, chunks: Sequence[Chunk]) -> Iterator[Segment | None]:
        for chunk in chunks:
            yield self._recogniser.segment_of(chunk, self._request)


def _obstacle(device: Device) -> str | None:
    return None if device == "cpu" else f"sherpa-onnx's release for Python does not use the {device.upper()}."
