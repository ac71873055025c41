"""Whisper in sherpa-onnx, which gives only a text and its language."""

import json
from typing import Any

from stt_families.sherpa.recogniser import SherpaRecogniser
from stt_families.whisper.requests import with_task_and_languages
from stt_families.whisper.settings import WhisperSettings
from stt_workflows.plugin import RATE, Chunk, InputError, Model, Placement, Request, Segment

_WINDOW = 29 * RATE  # sherpa-onnx drops what comes after 29.5 s
_TOKENS_PER_S = 30  # its own limit of 6 breaks off many languages' text


class SherpaWhisper(SherpaRecogniser):
    detects_language = True

    def __init__(self, model: Model[WhisperSettings], placement: Placement) -> None:
        super().__init__(model, placement, _WINDOW)
        self._settings = model.settings

    def accept(self, request: Request) -> Request:
        is_asked_for = {
            "prompt": bool(request.prompt),
            "beam search": (request.beams or 1) > 1,
            "limit on new tokens": bool(request.max_new_tokens),
            "word times": request.word_times,
        }
        for option, is_asked in is_asked_for.items():
            if is_asked:
                raise InputError(f"Whisper in sherpa-onnx has no {option}. Use a package from whisper_cpu.json.")
        own_language = self._settings.language
        if request.languages and own_language:
            raise InputError(f'This fine-tune only ever detects its own language, "{own_language}". Give one language.')
        return with_task_and_languages(request, self._settings)

    def segment_of(self, chunk: Chunk, request: Request) -> Segment | None:
        recogniser = self.library_recogniser("from_whisper", language="", task=request.task)
        stream = recogniser.create_stream()
        stream.set_option("max_tokens_per_second", str(_TOKENS_PER_S))
        if request.languages:
            stream.set_option("language_candidates", ",".join(request.languages))
        elif request.language and self._settings.tokens.languages:
            stream.set_option("language", request.language)
        stream.accept_waveform(RATE, chunk.samples)
        recogniser.decode_stream(stream)

        result = stream.result
        text = result.text.strip()
        if not text:
            return None
        limit = min(int(_TOKENS_PER_S * chunk.duration_s), self._settings.decoder_positions // 2)
        is_broken_off = _token_count(result) >= limit - 1  # it counts whole frames, so its limit may be one less
        flag = "token_limit" if is_broken_off else None
        return Segment(chunk.span.start, chunk.span.end, text, flag=flag, language=result.lang or "en")


def _token_count(result: Any) -> int:
    try:
        as_json = str(result)
    except UnicodeDecodeError as error:  # a token holds part of a character, which the library cannot give to Python
        as_json = error.object.decode("utf-8", "replace")
    return len(json.loads(as_json, strict=False)["tokens"])
