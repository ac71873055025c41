"""What every way of running Whisper shares: the request, the language, the prompt, and retries and timing."""

import logging
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from stt_families.whisper.hypothesis import DecodingOptions, Hypothesis
from stt_families.whisper.retries import RetryingDecoder
from stt_families.whisper.segments import SegmentBuilder
from stt_families.whisper.settings import TOKENIZER_FILE, WhisperSettings
from stt_families.whisper.vocabulary import Vocabulary
from stt_families.whisper.word_times import softmax
from stt_workflows.plugin import (
    Chunk,
    Decoder,
    InputError,
    Model,
    Placement,
    Recogniser,
    Request,
    language_code,
    suggest,
)

MAX_BEAMS = 16
_LANGUAGE_THRESHOLD = 0.8

log = logging.getLogger("stt_workflows.runtime")


class WhisperRecogniser(Recogniser):
    gives_word_times = False

    def __init__(self, model: Model[WhisperSettings], placement: Placement, vocabulary: Vocabulary | None = None):
        super().__init__(model, placement)
        self.settings = settings = model.settings
        self.vocabulary = vocabulary or Vocabulary.read(model.asset(TOKENIZER_FILE), settings.tokens)
        self.window = settings.samples_held(settings.encoder_positions)
        self.max_tokens = settings.decoder_positions
        """The most that the decoder holds, the prompt included."""

    @abstractmethod
    def generate(self, chunks: Sequence[Chunk], options: DecodingOptions) -> Iterator[Hypothesis]:
        """One for each chunk. Unless they run as a batch, each is decoded only when it is asked for."""

    def forced_logits(self, chunk: Chunk, tokens: Sequence[int]) -> NDArray[np.float32]:
        """[tokens, vocabulary]: the prediction after each of the given tokens."""
        raise TypeError(f"{type(self).__name__} gives no logits")

    def first_token_probabilities(self, chunk: Chunk) -> NDArray[np.float32]:
        """Over the vocabulary, for the token after the start token: a language, or no speech."""
        return softmax(self.forced_logits(chunk, [self.settings.tokens.start])[0])

    def attention(self, chunk: Chunk, tokens: Sequence[int]) -> NDArray[np.float32]:
        """The alignment heads' scores, [heads, tokens, positions that hold audio], before softmax."""
        raise TypeError(f"{type(self).__name__} gives no word times")

    def accept(self, request: Request) -> Request:
        special = self.settings.tokens
        languages, tasks = self.settings.languages, list(special.tasks) or ["transcribe"]
        is_given = request.language and request.language != "auto"
        language = language_code(str(request.language)) if is_given else self.settings.language
        if language is not None and language not in languages:
            raise InputError(f'This model has no language "{request.language}". {suggest(language, languages)}')
        if (task := request.task or self.settings.search.task) not in tasks:
            raise InputError(f'This model has no task "{task}". {suggest(task, tasks)}')
        if request.beams is not None and not 1 <= request.beams <= MAX_BEAMS:
            raise InputError(f"The number of beams is {request.beams}. Give 1 to {MAX_BEAMS}.")
        if request.max_new_tokens is not None and request.max_new_tokens < 1:
            raise InputError(f"The token limit is {request.max_new_tokens}. Give 1 or more.")
        if request.word_times and not self.gives_word_times:
            raise InputError("This package gives no word times. One from whisper_cpu.json does.")
        return replace(request, task=task, language=language if special.languages else "en")

    def detect_language(self, chunks: Sequence[Chunk]) -> str:
        """Chunks that hold no speech, such as an opening jingle, put little weight on any language."""
        languages = self.settings.tokens.languages
        ids = list(languages.values())
        votes = np.zeros(len(ids))
        for chunk in chunks:
            probabilities = self.first_token_probabilities(chunk)[ids]
            votes += probabilities * len(chunk.speech)
            if probabilities.max() > _LANGUAGE_THRESHOLD:
                break
        return list(languages)[int(votes.argmax())]

    def decoder(self, request: Request) -> Decoder:
        return RetryingDecoder(self, self.decoding_options(request), SegmentBuilder(self, request))

    def logits(self, chunk: Chunk) -> NDArray[np.float32]:
        return self.forced_logits(chunk, [self.settings.tokens.start, *self.vocabulary.tokens("One, two, three")][:7])

    def decoding_options(self, request: Request) -> DecodingOptions:
        text = (request.prompt or "").strip()
        # Whisper takes the prompt as just said. Left open, it goes on from it, and skips words that it holds.
        hint = self.vocabulary.tokens(f"{text}." if text[-1].isalnum() else text) if text else []
        longest_hint = self.max_tokens // 2 - 1
        if len(hint) > longest_hint:
            log.warning("The prompt has %d tokens; only its last %d fit the model.", len(hint), longest_hint)
        prompt = self.vocabulary.prompt(request, hint[-longest_hint:])
        room = self.max_tokens - len(prompt)
        if request.max_new_tokens and request.max_new_tokens > room:
            log.warning("The model holds %d new tokens, so the limit of %d is clamped.", room, request.max_new_tokens)
        limit = min(room, request.max_new_tokens or room)
        return DecodingOptions(prompt, limit, request.timestamps, request.beams or self.settings.search.beams)
