"""A package's own sample and what the CPU made of it, in each bucket, to compare another device with."""

import difflib
import wave
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from stt_workflows.audio.samples import RATE, Samples
from stt_workflows.cutting.chunk import Chunk
from stt_workflows.devices.backend import Backend
from stt_workflows.errors import InputError
from stt_workflows.files import write_text
from stt_workflows.loading.family import Family
from stt_workflows.loading.loaded_model import LoadedModel, Recogniser
from stt_workflows.model.folder import Model
from stt_workflows.model.manifest import Graph
from stt_workflows.model.tensors import relative_difference
from stt_workflows.records import Record
from stt_workflows.transcript.notices import Notices
from stt_workflows.transcript.records import Transcript

ANSWER_FILE = "check/answer.json"
AUDIO_FILE = "check/speech.wav"
NO_BUCKET = 0
_SCORES_KEPT = 1021  # a prime, so that they fall on different classes
_MOST_DIFFERENCE = 0.25  # 8 and 16 bits move Whisper's scores by about 0.03, and other speech by 0.4
_LEAST_LIKENESS = 0.8
_FULL_SCALE = 32767


class Answer(Record):
    text: str | None = None
    """None for a plain graph, and for a model that does not understand the sample: rounding would change its guess."""
    language: str | None = None
    scores: tuple[float, ...] = ()
    """Evenly spaced ones of the logits or, for a plain graph, of its outputs."""


class _Answers(Record):
    by_bucket: dict[int, Answer]


@dataclass(frozen=True)
class Comparison:
    text: str | None
    difference: float | None
    mistake: str | None


def bucket_of(model: Model, graph: Graph) -> int:
    return graph.sizes.get(model.family.bucket_axis or "", NO_BUCKET)


def buckets_of(model: Model) -> list[int]:
    return sorted({bucket_of(model, graph) for graph in model.manifest.graphs} - {NO_BUCKET}) or [NO_BUCKET]


def only_bucket(loaded: LoadedModel, backend: Backend | None, bucket: int) -> LoadedModel:
    """On the same sessions. A device compiles each bucket apart, and may get just one of them wrong."""
    model = loaded.model
    if bucket == NO_BUCKET or backend is None:
        return loaded
    graphs = tuple(graph for graph in model.manifest.graphs if bucket_of(model, graph) in (bucket, NO_BUCKET))
    return Family.of(model).load(model.changed(graphs=graphs), backend)


@dataclass(frozen=True)
class KnownAnswer:
    samples: Samples
    answers: dict[int, Answer]

    @classmethod
    def of(cls, loaded: LoadedModel, backend: Backend | None, speech: Samples, spoken: str) -> "KnownAnswer":
        """`loaded` is on the CPU."""
        samples = _from_integers(_to_integers(speech if isinstance(loaded, Recogniser) else speech[:0]))
        buckets = buckets_of(loaded.model)
        parts = (loaded if len(buckets) == 1 else only_bucket(loaded, backend, bucket) for bucket in buckets)
        return cls(
            samples, {bucket: _answer(each, samples, spoken) for bucket, each in zip(buckets, parts, strict=True)}
        )

    @classmethod
    def read(cls, package: Model) -> "KnownAnswer | None":
        if ANSWER_FILE not in package.manifest.files:
            return None
        try:
            with package.path(AUDIO_FILE).open("rb") as file, wave.open(file) as audio:
                samples = _from_integers(np.frombuffer(audio.readframes(audio.getnframes()), "<i2"))
            return cls(samples, _Answers.model_validate_json(package.path(ANSWER_FILE).read_bytes()).by_bucket)
        except (ValidationError, wave.Error, EOFError):
            folder = (package.folder / ANSWER_FILE).parent
            raise InputError(f"{folder}: damaged. Copy the whole model folder again.") from None

    def write(self, package: Model) -> None:
        (package.folder / ANSWER_FILE).parent.mkdir()
        write_text(package.folder / ANSWER_FILE, _Answers(by_bucket=self.answers).model_dump_json() + "\n")
        with (package.folder / AUDIO_FILE).open("wb") as file, wave.open(file, "wb") as audio:
            audio.setparams((1, 2, RATE, 0, "NONE", ""))
            audio.writeframes(_to_integers(self.samples).tobytes())

    def compare(self, loaded: LoadedModel, bucket: int) -> Comparison:
        """`loaded` has only that bucket. The scores come first, since a search on garbage is long."""
        expected = self.answers[bucket]
        difference = None
        if expected.scores:
            difference = relative_difference(np.array(expected.scores), np.array(_scores(loaded, self.samples)))
            if not np.isfinite(difference):
                return Comparison(None, None, "its scores are not numbers")
            if difference > _MOST_DIFFERENCE:
                return Comparison(None, difference, f"its scores differ from the CPU's by {difference:.0%}")
        if expected.text is None:
            return Comparison(None, difference, None)
        text = quiet_transcript(loaded.as_recogniser(), self.samples, expected.language).text
        mistake = None if are_alike(expected.text, text) else f'it hears "{text[:80]}" for "{expected.text[:80]}"'
        return Comparison(text, difference, mistake)


def quiet_transcript(recogniser: Recogniser, samples: Samples, language: str | None = None) -> Transcript:
    return recogniser.stream_samples([samples[: recogniser.window]], Notices(is_quiet=True), language=language).finish()


def are_alike(one: str, other: str) -> bool:
    one, other = ("".join(filter(str.isalnum, text.casefold())) for text in (one, other))
    return difflib.SequenceMatcher(None, one, other, autojunk=False).ratio() >= _LEAST_LIKENESS


def _answer(loaded: LoadedModel, samples: Samples, spoken: str) -> Answer:
    scores = _scores(loaded, samples)
    if not isinstance(loaded, Recogniser):
        return Answer(scores=scores)
    transcript = quiet_transcript(loaded, samples)
    is_steady = are_alike(spoken, transcript.text) or not scores
    return Answer(text=transcript.text if is_steady else None, language=transcript.language, scores=scores)


def _scores(loaded: LoadedModel, samples: Samples) -> tuple[float, ...]:
    if not isinstance(loaded, Recogniser):
        scores = np.nan_to_num(loaded.probe().astype(np.float64), nan=0, posinf=0, neginf=0)
    elif loaded.gives_logits:
        samples = samples[: loaded.window]
        logits = loaded.logits(Chunk(samples, 0, range(len(samples)), range(len(samples))))
        scores = logits - logits.mean(axis=-1, keepdims=True)  # what all classes share would hide any difference
    else:
        return ()
    flat = scores.ravel()
    kept = flat[np.linspace(0, len(flat) - 1, min(len(flat), _SCORES_KEPT)).astype(int)]
    return tuple(float(f"{each:.4g}") for each in kept)


def _to_integers(samples: Samples) -> NDArray[np.int16]:
    return np.rint(np.clip(samples, -1, 1) * _FULL_SCALE).astype("<i2")


def _from_integers(integers: NDArray[np.int16]) -> Samples:
    return (integers / _FULL_SCALE).astype(np.float32)
