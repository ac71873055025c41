"""A package's own sample and what the CPU made of it. A device that makes something else of it is not trusted."""

import contextlib
import difflib
import wave
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from stt_workflows.data.chunk import Chunk
from stt_workflows.data.notices import Notices
from stt_workflows.data.samples import RATE, Samples
from stt_workflows.errors import InputError
from stt_workflows.files import hash_json, user_cache_folder, write_text
from stt_workflows.model.folder import Model
from stt_workflows.model.tensors import relative_difference
from stt_workflows.records import Record
from stt_workflows.runtime.loaded_model import LoadedModel
from stt_workflows.runtime.recogniser import Recogniser
from stt_workflows.runtime.transcript import Transcript

ANSWER_FILE, AUDIO_FILE = "check/answer.json", "check/speech.wav"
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


@dataclass(frozen=True)
class Comparison:
    text: str | None
    difference: float | None
    mistake: str | None


@dataclass(frozen=True)
class KnownAnswer:
    samples: Samples
    answer: Answer

    @classmethod
    def of(cls, loaded: LoadedModel, speech: Samples, spoken: str) -> "KnownAnswer":
        """`loaded` is on the CPU."""
        if not isinstance(loaded, Recogniser):
            return cls(speech[:0], Answer(scores=_scores(loaded, speech)))
        samples = _from_integers(_to_integers(speech[: loaded.window]))
        transcript, scores = _transcript(loaded, samples, None), _scores(loaded, samples)
        text = transcript.text if _are_alike(spoken, transcript.text) or not scores else None
        return cls(samples, Answer(text=text, language=transcript.language, scores=scores))

    @classmethod
    def read(cls, package: Model) -> "KnownAnswer | None":
        if ANSWER_FILE not in package.manifest.files:
            return None
        try:
            with package.path(AUDIO_FILE).open("rb") as file, wave.open(file) as audio:
                samples = _from_integers(np.frombuffer(audio.readframes(audio.getnframes()), "<i2"))
            return cls(samples, Answer.model_validate_json(package.path(ANSWER_FILE).read_bytes()))
        except (ValidationError, wave.Error, EOFError):
            folder = (package.folder / ANSWER_FILE).parent
            raise InputError(f"{folder}: damaged. Copy the whole model folder again.") from None

    def write(self, package: Model) -> None:
        (package.folder / ANSWER_FILE).parent.mkdir()
        write_text(package.folder / ANSWER_FILE, self.answer.model_dump_json() + "\n")
        with (package.folder / AUDIO_FILE).open("wb") as file, wave.open(file, "wb") as audio:
            audio.setparams((1, 2, RATE, 0, "NONE", ""))
            audio.writeframes(_to_integers(self.samples).tobytes())

    def compare(self, loaded: LoadedModel) -> Comparison:
        """The scores come first: on garbage, a search would try every bucket."""
        expected, difference = self.answer, None
        if expected.scores:
            difference = relative_difference(np.array(expected.scores), np.array(_scores(loaded, self.samples)))
            if not difference <= _MOST_DIFFERENCE:
                how = f"differ from the CPU's by {difference:.0%}" if np.isfinite(difference) else "are not numbers"
                return Comparison(None, difference, f"its scores {how}")
        if expected.text is None:
            return Comparison(None, difference, None)
        text = _transcript(loaded.as_recogniser(), self.samples, expected.language).text
        mistake = None if _are_alike(expected.text, text) else f'it hears "{text[:80]}" for "{expected.text[:80]}"'
        return Comparison(text, difference, mistake)


def first_use_mistake(loaded: LoadedModel, driver: str | None) -> str | None:
    """Only a right answer is remembered. If the device is given up meanwhile, there is nothing more to say of it."""
    placement, target = loaded.placement, loaded.placement.target
    passed = user_cache_folder() / "checked" / hash_json([loaded.model.manifest.hashes, placement.runtime, driver])[:24]
    if (driver and passed.exists()) or not (known := KnownAnswer.read(loaded.model)):
        return None
    mistake = placement.guarded(lambda: known.compare(loaded).mistake if placement.target == target else None)
    if driver and not mistake and placement.target == target:
        with contextlib.suppress(OSError):  # without a cache folder, it is checked each time
            passed.parent.mkdir(parents=True, exist_ok=True)
            passed.touch()
    return mistake


def _transcript(recogniser: Recogniser, samples: Samples, language: str | None) -> Transcript:
    return recogniser.stream_samples([samples], Notices(is_quiet=True), language=language).finish()


def _scores(loaded: LoadedModel, samples: Samples) -> tuple[float, ...]:
    if not isinstance(loaded, Recogniser):
        scores = np.nan_to_num(loaded.probe().astype(np.float64), nan=0, posinf=0, neginf=0)
    elif loaded.gives_logits:
        logits = loaded.logits(Chunk(samples, 0, range(len(samples)), range(len(samples))))
        scores = logits - logits.mean(axis=-1, keepdims=True)  # what all classes share would hide any difference
    else:
        return ()
    flat = scores.ravel()
    kept = flat[np.linspace(0, len(flat) - 1, min(len(flat), _SCORES_KEPT)).astype(int)]
    return tuple(float(f"{each:.4g}") for each in kept)


def _are_alike(one: str, other: str) -> bool:
    one, other = ("".join(filter(str.isalnum, text.casefold())) for text in (one, other))
    return difflib.SequenceMatcher(None, one, other, autojunk=False).ratio() >= _LEAST_LIKENESS


def _to_integers(samples: Samples) -> NDArray[np.int16]:
    return np.rint(np.clip(samples, -1, 1) * _FULL_SCALE).astype("<i2")


def _from_integers(integers: NDArray[np.int16]) -> Samples:
    return (integers / _FULL_SCALE).astype(np.float32)
