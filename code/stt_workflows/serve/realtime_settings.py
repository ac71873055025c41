"""A transcription session's settings in OpenAI's Realtime API. Those that we cannot honour are not sent back."""

from typing import Any, Literal

from pydantic import BaseModel, Field, model_validator

from stt_workflows.audio.raw_audio import RawAudio
from stt_workflows.cutting.endpointer import PAUSE_S
from stt_workflows.hearing.request import Options

_CODECS = {"audio/pcm": ("pcm_s16le", 24_000), "audio/pcmu": ("pcm_mulaw", 8000), "audio/pcma": ("pcm_alaw", 8000)}
# OpenAI's server detects no turns for these models, so their clients commit without saying that they will.
_MODELS_WITHOUT_TURN_DETECTION = ("gpt-realtime-whisper", "gpt-live-transcribe")
_BETA_NAMES = {
    "input_audio_format": "format",
    "input_audio_transcription": "transcription",
    "turn_detection": "turn_detection",
}


class _Format(BaseModel):
    type: Literal["audio/pcm", "audio/pcmu", "audio/pcma"] = "audio/pcm"
    rate: int | None = None


class _Transcription(BaseModel):
    model: str | None = None
    language: str | None = None
    languages: list[str] | None = None
    keywords: list[str] | None = None
    prompt: str | None = None


class _TurnDetection(BaseModel):
    type: Literal["server_vad", "semantic_vad"] = "server_vad"
    silence_duration_ms: int | None = Field(None, ge=0, le=60_000)


class _Input(BaseModel):
    format: _Format = _Format()
    transcription: _Transcription | None = None
    turn_detection: _TurnDetection | None = _TurnDetection()


class _Audio(BaseModel):
    input: _Input = _Input()


class Settings(BaseModel):
    type: Literal["transcription"] = "transcription"
    audio: _Audio = _Audio()
    include: list[Literal["item.input_audio_transcription.logprobs"]] | None = None

    @model_validator(mode="before")
    @classmethod
    def _is_not_of_the_beta(cls, given: Any) -> Any:
        for old, new in _BETA_NAMES.items():
            if isinstance(given, dict) and old in given:
                raise ValueError(f"{old} is of the beta protocol; give audio.input.{new}")
        return given

    @classmethod
    def for_model(cls, name: str | None) -> "Settings":
        """The defaults for a client that names this model in its URL."""
        return cls.model_validate({"audio": {"input": {"transcription": {"model": name}}}})

    def updated(self, change: object) -> "Settings":
        """What `change` does not name stays."""
        return Settings.model_validate(_merged(self.model_dump(exclude_unset=True), change))

    @property
    def options(self) -> Options:
        asked = self.audio.input.transcription or _Transcription()
        languages = [*filter(None, [asked.language]), *(asked.languages or ())]
        return {"language": languages, "keywords": asked.keywords, "prompt": asked.prompt}

    @property
    def pause_s(self) -> float | None:
        """That ends a turn. None where the client commits."""
        given = self.audio.input
        model = (given.transcription and given.transcription.model) or ""
        if model.startswith(_MODELS_WITHOUT_TURN_DETECTION) and "turn_detection" not in given.model_fields_set:
            return None
        detection = given.turn_detection
        if detection is None:
            return None
        return PAUSE_S if detection.silence_duration_ms is None else max(200, detection.silence_duration_ms) / 1000

    def raw_audio(self) -> RawAudio:
        """OpenAI takes PCM at 24 kHz alone. Another rate that is stated is honoured."""
        form = self.audio.input.format
        codec, rate = _CODECS[form.type]
        return RawAudio(codec, form.rate if form.rate is not None and form.type == "audio/pcm" else rate)

    def in_effect(self, model: str, prompt: str | None) -> dict[str, Any]:
        """`prompt` is the one that the model took."""
        given = self.audio.input
        codec, rate, _ = self.raw_audio().form
        detection = {"type": "server_vad", "threshold": 0.5, "prefix_padding_ms": 300}
        asked = (given.transcription or _Transcription()).model_copy(update={"prompt": prompt})
        heard = {
            "format": {"type": given.format.type} | ({"rate": rate} if codec == "pcm_s16le" else {}),
            "transcription": asked.model_dump(exclude_none=True) | {"model": model},
            "turn_detection": self.pause_s and detection | {"silence_duration_ms": round(1000 * self.pause_s)},
            "noise_reduction": None,
        }
        return {"type": self.type, "audio": {"input": heard}, "include": self.include}


def _merged(old: object, new: object) -> object:
    if not isinstance(old, dict) or not isinstance(new, dict):
        return new
    return old | {key: _merged(old.get(key), value) for key, value in new.items()}
