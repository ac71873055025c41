"""What every way of running Whisper shares: the request, the language, the prompt, and retries and timing."""

import logging
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from stt_families.whisper.alignment import softmax
from stt_families.whisper.hypothesis import DecodingOptions, Hypothesis
from stt_families.whisper.keywords import KeywordTrie
from stt_families.whisper.recording_decoder import RecordingDecoder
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
    language_code,
    suggest,
)

_KEYWORD_BEAMS = 4

log = logging.getLogger("stt_workflows.runtime")


class WhisperRecogniser(Recogniser):
    detects_language = True
    gives_attention = False
    """Whether its hypotheses say where each token was heard, and it can tell the language of a part of a chunk."""

    def __init__(self, model: Model[WhisperSettings], placement: Placement, vocabulary: Vocabulary | None = None):
        super().__init__(model, placement)
        self.settings = settings = model.settings
        self.vocabulary = vocabulary or Vocabulary.read(model.asset(TOKENIZER_FILE), settings.tokens)
        self.window = settings.samples_held(settings.encoder_positions)
        self.max_tokens = settings.decoder_positions
        """The most that the decoder holds, the prompt included."""
        self._last_keywords: tuple[tuple[str, ...], KeywordTrie] | None = None

    @abstractmethod
    def generate(self, chunks: Sequence[Chunk], options: DecodingOptions) -> Iterator[Hypothesis]:
        """One for each chunk. Unless they run as a batch, each is decoded only when it is asked for."""

    def expect(self, chunk: Chunk) -> None:
        """The chunk will soon be decoded whole, so work on it may begin in the background."""

    def forced_logits(self, chunk: Chunk, tokens: Sequence[int]) -> NDArray[np.float32]:
        """[tokens, vocabulary]: the prediction after each of the given tokens."""
        raise TypeError(f"{type(self).__name__} gives no logits")

    def first_token_probabilities(
        self, chunk: Chunk, among: Sequence[int], part: range | None = None
    ) -> NDArray[np.float32]:
        """After the start token comes a language, or no speech. `part` is in positions, and needs `gives_attention`."""
        return softmax(self.forced_logits(chunk, [self.settings.tokens.start])[0])[list(among)]

    def accept(self, request: Request) -> Request:
        special = self.settings.tokens
        languages, tasks = self.settings.languages, list(special.tasks) or ["transcribe"]
        tags = request.languages or [tag for tag in [request.language] if tag]
        named = {tag if tag in languages else language_code(tag): tag for tag in tags}  # a fine-tune's may be any tag
        for code, tag in named.items():
            if code not in languages:
                raise InputError(f'This model has no language "{tag}". {suggest(code, languages)}')
        codes = tuple(named)
        language = codes[0] if len(codes) == 1 else None if codes else self.settings.language
        if (task := request.task or self.settings.search.task) not in tasks:
            raise InputError(f'This model has no task "{task}". {suggest(task, tasks)}')
        if request.beams is not None and not 1 <= request.beams <= MAX_BEAMS:
            raise InputError(f"The number of beams is {request.beams}. Give 1 to {MAX_BEAMS}.")
        if request.max_new_tokens is not None and request.max_new_tokens < 1:
            raise InputError(f"The token limit is {request.max_new_tokens}. Give 1 or more.")
        if request.word_times and not self.gives_attention:
            raise InputError("This package gives no word times. One from whisper_cpu.json does.")
        language = language if special.languages else "en"
        request = replace(request, timestamps=request.timestamps or self.settings.search.timestamps)
        return replace(request, task=task, language=language, languages=() if language else codes)

    def decoder(self, request: Request) -> Decoder:
        return RecordingDecoder(self, request)

    def logits(self, chunk: Chunk) -> NDArray[np.float32]:
        return self.forced_logits(chunk, [self.settings.tokens.start, *self.vocabulary.tokens("One, two, three")][:7])

    def decoding_options(self, request: Request) -> Callable[[str | None], DecodingOptions]:
        """Those for each language that the speech may turn out to be in."""
        text = (request.prompt or "").strip()
        # Whisper takes the prompt as just said. Left open, it goes on from it, and skips words that it holds.
        hint = self.vocabulary.tokens(f"{text}." if text[-1].isalnum() else text) if text else []
        longest_hint = self.max_tokens // 2 - 1
        if len(hint) > longest_hint:
            log.warning("The prompt has %d tokens; only its last %d fit the model.", len(hint), longest_hint)

        def prompt_in(language: str | None) -> tuple[int, ...]:
            return self.vocabulary.prompt(replace(request, language=language), hint[-longest_hint:])

        room = self.max_tokens - len(prompt_in(self.settings.languages[0]))
        if request.max_new_tokens and request.max_new_tokens > room:
            log.warning("The model holds %d new tokens, so the limit of %d is clamped.", room, request.max_new_tokens)
        limit = min(room, request.max_new_tokens or self.settings.search.max_new_tokens or room)
        options = DecodingOptions((), limit, request.timestamps, request.beams or self.settings.search.beams)
        if request.keywords:
            options = replace(options, keywords=self._keyword_trie(request.keywords))
            if options.beams == 1:  # greedy search could not go back on a keyword that it had begun
                options = replace(options, beams=_KEYWORD_BEAMS, is_pruned=True)
        return lambda language: replace(options, prompt=prompt_in(language))

    def _keyword_trie(self, keywords: tuple[str, ...]) -> KeywordTrie:
        """The last one is kept, since many recordings come with the same list."""
        last = self._last_keywords
        if last is None or last[0] != keywords:
            last = self._last_keywords = (keywords, KeywordTrie(keywords, self.vocabulary))
        return last[1]
