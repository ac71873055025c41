"""What every way of running Whisper shares: the request, the prompt, and what the first token says of the audio."""

import logging
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from stt_families.whisper.alignment import softmax
from stt_families.whisper.decoder import WhisperDecoder
from stt_families.whisper.requests import with_task_and_languages
from stt_families.whisper.search.hypothesis import DecodingOptions, Hypothesis
from stt_families.whisper.search.keywords import KeywordTrie
from stt_families.whisper.settings import MAX_BEAMS, TOKENIZER_FILE, WhisperSettings
from stt_families.whisper.vocabulary import Vocabulary
from stt_workflows.plugin import (
    Chunk,
    Decoder,
    InputError,
    Model,
    Placement,
    Recogniser,
    Request,
    Span,
)

_KEYWORD_BEAMS = 4

log = logging.getLogger("stt_workflows.runtime")


class WhisperRecogniser(Recogniser):
    detects_language = True
    gives_attention = False
    """Whether its hypotheses say where each token was heard."""
    # Whisper is less sure of itself than other models, and its captions gain from more context.
    thresholds = replace(Recogniser.thresholds, trusted_confidence=0.6, context_in_conversation_s=12.0)

    def __init__(self, model: Model[WhisperSettings], placement: Placement, vocabulary: Vocabulary | None = None):
        super().__init__(model, placement)
        settings = model.settings
        self.settings = settings
        self.vocabulary = vocabulary or Vocabulary.read(model.asset(TOKENIZER_FILE), settings.tokens)
        self.window = settings.samples_held(settings.encoder_positions)
        self.max_tokens = settings.decoder_positions
        """The most that the decoder holds, the prompt included."""
        self.scored_languages = list(settings.tokens.languages)
        self._last_keywords: KeywordTrie | None = None
        if settings.hard_speech:
            self.thresholds = replace(
                self.thresholds,
                careful_confidence=settings.hard_speech.segment_confidence,
                careful_confidence_in_conversation=settings.hard_speech.conversation_confidence,
                hard_recording_confidence=settings.hard_speech.recording_confidence,
                longest_joined_s=settings.hard_speech.max_segment_s,
            )

    @abstractmethod
    def generate(self, chunks: Sequence[Chunk], options: DecodingOptions) -> Iterator[Hypothesis]:
        """One for each chunk."""

    def forced_logits(self, chunk: Chunk, tokens: Sequence[int]) -> NDArray[np.float32]:
        """[tokens, vocabulary]: the prediction after each of the given tokens."""
        raise TypeError(f"{type(self).__name__} gives no logits")

    def first_token_probabilities(
        self, chunk: Chunk, among: Sequence[int], phrase: Span | None = None
    ) -> NDArray[np.float32]:
        """After the start token comes a language, or the token for no speech."""
        (logits,) = self.forced_logits(chunk, [self.settings.tokens.start])
        return softmax(logits)[list(among)]

    def language_probabilities(
        self, chunk: Chunk, languages: Sequence[str], phrase: Span | None = None
    ) -> NDArray[np.float32]:
        tokens = [self.settings.tokens.languages[language] for language in languages]
        return self.first_token_probabilities(chunk, tokens, phrase)

    def no_speech_probability(self, chunk: Chunk) -> float | None:
        token = self.settings.tokens.no_speech
        return None if token is None else float(self.first_token_probabilities(chunk, [token])[0])

    def logits(self, chunk: Chunk) -> NDArray[np.float32]:
        """For comparing devices: the predictions along a short made-up text."""
        tokens = [self.settings.tokens.start, *self.vocabulary.tokens("One, two, three")]
        return self.forced_logits(chunk, tokens[:7])

    def accept(self, request: Request) -> Request:
        request = with_task_and_languages(request, self.settings)
        if request.beams is not None and not 1 <= request.beams <= MAX_BEAMS:
            raise InputError(f"The number of beams is {request.beams}. Give 1 to {MAX_BEAMS}.")
        if request.max_new_tokens is not None and request.max_new_tokens < 1:
            raise InputError(f"The token limit is {request.max_new_tokens}. Give 1 or more.")
        if request.word_times and not self.gives_attention:
            raise InputError("This package gives no word times. One from whisper_cpu.json does.")
        self._warn_of_what_does_not_fit(request)
        return request

    def decoder(self, request: Request) -> Decoder:
        options = self.decoding_options(request)
        return WhisperDecoder(self.generate, self.settings, self.vocabulary, self.max_tokens, request, options)

    def batch_size_for(self, request: Request) -> int:
        return 1  # only some ways of running it gain from a batch

    def has_careful_search(self, request: Request) -> bool:
        hard_speech = self.settings.hard_speech
        is_greedy = self.settings.search.beams == 1 and not request.beams and not request.keywords
        return hard_speech is not None and hard_speech.beams > 1 and is_greedy

    def decoding_options(self, request: Request) -> DecodingOptions:
        defaults = self.settings.search
        prompt = self._prompt(request)
        room = self.max_tokens - len(prompt)
        options = DecodingOptions(
            prompt,
            max_new_tokens=min(room, request.max_new_tokens or defaults.max_new_tokens or room),
            timestamps=defaults.timestamps,
            draft=request.draft_tokens,
        )
        if request.effort == "quick":
            return options
        if request.effort == "careful" and self.settings.hard_speech and self.has_careful_search(request):
            return replace(options, beams=self.settings.hard_speech.beams, is_pruned=True)
        options = replace(options, beams=request.beams or defaults.beams)
        if not request.keywords:
            return options
        options = replace(options, keywords=self._keyword_trie(request.keywords))
        if options.beams == 1:  # greedy search could not go back on a keyword that it had begun
            return replace(options, beams=_KEYWORD_BEAMS, is_pruned=True)
        return options

    def _prompt(self, request: Request) -> tuple[int, ...]:
        previous_text = self._previous_text(request)[-self._longest_previous_text :]
        return self.vocabulary.prompt(request.language, request.task, self.settings.search.timestamps, previous_text)

    def _previous_text(self, request: Request) -> list[int]:
        """The tokens of the user's prompt, which Whisper takes as just said."""
        text = (request.prompt or "").strip()
        if not text:
            return []
        # It would go on with a sentence that is left open, and skip the words that stand in it.
        return self.vocabulary.tokens(f"{text}." if text[-1].isalnum() else text)

    @property
    def _longest_previous_text(self) -> int:
        return self.max_tokens // 2 - 1

    def _warn_of_what_does_not_fit(self, request: Request) -> None:
        length = len(self._previous_text(request))
        if length > self._longest_previous_text:
            log.warning(
                "The prompt has %d tokens; only its last %d fit the model.", length, self._longest_previous_text
            )
        room = self.max_tokens - len(self._prompt(replace(request, language=self.settings.languages[0])))
        if request.max_new_tokens and request.max_new_tokens > room:
            log.warning("The model holds %d new tokens, so the limit of %d is clamped.", room, request.max_new_tokens)

    def _keyword_trie(self, keywords: tuple[str, ...]) -> KeywordTrie:
        """The last one is kept, since many chunks and recordings come with the same list."""
        if self._last_keywords is None or self._last_keywords.keywords != keywords:
            self._last_keywords = KeywordTrie(keywords, self.vocabulary)
        return self._last_keywords
