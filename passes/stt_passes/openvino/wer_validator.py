"""Scores NNCF's trial versions of the graph that takes the audio, by the WER of the whole recogniser."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from stt_workflows.plugin import Feeds, Model, PassContext, Recording, Session, Tensor, word_errors


class WerValidator:
    def __init__(
        self, model: Model, recordings: Sequence[Recording], context: PassContext, by_disagreement: bool
    ) -> None:
        """With `by_disagreement`, the model's own transcripts stand in for references."""
        self._recogniser = context.load(model).as_recogniser()
        (self._graph,) = model.graphs(str(model.family.audio_role))
        self.recordings = [each for each in recordings if next(self._recogniser.chunks(each.blocks()), None)]
        if by_disagreement:
            self.recordings = [replace(each, reference=self._text(each)) for each in self.recordings]
        self.rates: list[float] = []
        """The WER of each version that was tried on all the recordings."""

    def feeds(self, index: int) -> Feeds:
        return self._recogniser.audio_feeds(next(self._recogniser.chunks(self.recordings[index].blocks())))

    def validate(self, compiled: Any, indices: Iterable[int]) -> tuple[float, list[float]]:
        """In NNCF's form, where more is better: the word accuracy, and minus each recording's errors."""
        self._recogniser.placement.compiled[self._graph.file] = _TrialSession(compiled)
        errors, words = zip(*(self._count(self.recordings[index]) for index in indices), strict=True)
        wer = sum(errors) / sum(words) if sum(words) else 0.0
        if len(errors) == len(self.recordings):
            self.rates.append(round(wer, 4))
        return 1 - wer, [-float(count) for count in errors]

    def _count(self, recording: Recording) -> tuple[int, int]:
        return word_errors(recording.reference or "", self._text(recording), recording.language)

    def _text(self, recording: Recording) -> str:
        return self._recogniser.stream_samples(recording.blocks(), language=recording.language).finish().text


class _TrialSession(Session):
    def __init__(self, compiled: Any) -> None:
        self._compiled = compiled
        self.output_names = [port.any_name for port in compiled.outputs]

    def run(self, feeds: Mapping[str, Tensor], outputs: Sequence[str]) -> Sequence[Tensor]:
        results = self._compiled(dict(feeds))
        return [results[name] for name in outputs]
