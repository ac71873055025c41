"""Hears chunks with Whisper: it runs the search, and turns the tokens into timed words."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from stt_families.whisper.phrase_times import phrase_starts
from stt_families.whisper.search.cycles import end_of_first_cycle
from stt_families.whisper.search.hypothesis import Attention, DecodingOptions, Hypothesis
from stt_families.whisper.settings import WhisperSettings
from stt_families.whisper.vocabulary import Vocabulary
from stt_families.whisper.word_times import word_spans
from stt_families.whisper.words import DecodedWord, words_of
from stt_workflows.plugin import RATE, BatchDecoder, Chunk, Request, Segment, Span, Word

Generate = Callable[[Sequence[Chunk], DecodingOptions], Iterator[Hypothesis]]

# A search that has gone astray is stopped at this many tokens. Malayalam, the longest, takes about 30 a second.
_MOST_TOKENS_PER_S = 40
_SPARE_TOKENS = 12
_MOST_PROMPT_SHARE = 0.75  # of the decoder's tokens


class WhisperDecoder(BatchDecoder):
    def __init__(
        self,
        generate: Generate,
        settings: WhisperSettings,
        vocabulary: Vocabulary,
        max_tokens: int,
        request: Request,
        options: DecodingOptions,
    ) -> None:
        self._generate = generate
        self._settings = settings
        self._vocabulary = vocabulary
        self._max_tokens = max_tokens
        self._request = request
        self._options = options

    def feed_each(self, chunks: Sequence[Chunk]) -> Iterator[Iterator[Segment]]:
        own_options = [self._options_for(chunk) for chunk in chunks]
        if self._request.context_tokens:
            hypotheses = [self._continued(chunk, own) for chunk, own in zip(chunks, own_options, strict=True)]
        else:
            hypotheses = list(self._generate(chunks, max(own_options, key=lambda own: own.max_new_tokens)))
        for chunk, own, hypothesis in zip(chunks, own_options, hypotheses, strict=True):
            if len(chunks) > 1 and len(hypothesis.tokens) + hypothesis.ended > own.max_new_tokens:
                hypothesis = next(self._generate([chunk], own))  # a longer neighbour has let it run on
            yield self._segments(chunk, hypothesis)

    def _options_for(self, chunk: Chunk) -> DecodingOptions:
        if self._request.max_new_tokens:
            return self._options
        plausible = _SPARE_TOKENS + round(_MOST_TOKENS_PER_S * chunk.span.duration_s)
        return replace(self._options, max_new_tokens=min(self._options.max_new_tokens, plausible))

    def _continued(self, chunk: Chunk, options: DecodingOptions) -> Hypothesis:
        """The context's text is put into the prompt, so that the search begins where the chunk's own speech does."""
        prompt = (*options.prompt, *self._request.context_tokens)
        if len(prompt) > _MOST_PROMPT_SHARE * self._max_tokens or options.timestamps:
            return next(self._generate([chunk.part(chunk.span)], options))
        limit = min(options.max_new_tokens, self._max_tokens - len(prompt))
        hypothesis = next(self._generate([chunk], replace(options, prompt=prompt, max_new_tokens=limit, goes_on=True)))
        assert hypothesis.attention is not None and hypothesis.logprobs is not None

        # What belongs to the context is cut off: the punctuation that closes its text, and its audio.
        first_token = self._closing_marks(hypothesis.tokens)
        first_position = (chunk.kept.start - chunk.start) // self._settings.samples_per_position
        queries = hypothesis.attention.queries[:, first_token:]
        keys = hypothesis.attention.keys[:, first_position:]
        tokens = hypothesis.tokens[first_token:]
        return Hypothesis(tokens, hypothesis.logprobs[first_token:], hypothesis.ended, Attention(queries, keys))

    def _closing_marks(self, tokens: Sequence[int]) -> int:
        """How many of the first tokens are punctuation for the context's text, which can no longer change."""
        for count, token in enumerate(tokens):
            text = self._vocabulary.text([token])
            opens_word = not text or text.startswith((" ", "\N{REPLACEMENT CHARACTER}"))
            if opens_word or any(character.isalnum() for character in text):
                return count
        return len(tokens)

    def _segments(self, chunk: Chunk, hypothesis: Hypothesis) -> Iterator[Segment]:
        flag = None
        if not hypothesis.ended:
            first_cycle_end = end_of_first_cycle(hypothesis.tokens, self._settings.tokens.end)
            flag = "token_limit" if first_cycle_end is None else "loop"
            hypothesis = replace(hypothesis, tokens=hypothesis.tokens[:first_cycle_end])
        words = self._words(hypothesis)
        if not words:
            return
        if hypothesis.attention:
            position_s = self._settings.samples_per_position / RATE
            spans = word_spans(words, hypothesis.attention, chunk, position_s)
            timed = [Word(span.start, span.end, word.text.strip()) for word, span in zip(words, spans, strict=True)]
            yield replace(self._segment(words, chunk.span, hypothesis, flag), words=tuple(timed))
            return
        starts = self._phrase_starts(chunk, words)  # from the index of each phrase's first word to its time
        starts[len(words)] = chunk.span.duration_s
        for first, stop in itertools.pairwise(starts):
            span = Span(chunk.span.start + starts[first], chunk.span.start + starts[stop])
            yield self._segment(words[first:stop], span.clipped_to(chunk.span), hypothesis, flag)

    def _phrase_starts(self, chunk: Chunk, words: Sequence[DecodedWord]) -> dict[int, float]:
        """Without attention, only timestamp tokens tell the time.

        They would change the words, so a second search gives them, and only where times are asked for.
        """
        if self._options.timestamps or not self._request.timestamps:
            return phrase_starts(words, words)
        prompt = self._vocabulary.prompt(self._request.language, self._request.task, timestamps=True)
        with_timestamps = DecodingOptions(prompt, self._options.max_new_tokens, timestamps=True)
        return phrase_starts(words, self._words(next(self._generate([chunk], with_timestamps))))

    def _words(self, hypothesis: Hypothesis) -> list[DecodedWord]:
        has_spaces = bool(self._request.separator(self._request.language))
        return words_of(hypothesis.tokens, self._settings, self._vocabulary, has_spaces)

    def _segment(self, words: Sequence[DecodedWord], span: Span, hypothesis: Hypothesis, flag: str | None) -> Segment:
        scored = []
        if hypothesis.logprobs:
            for index in itertools.chain.from_iterable(word.indices for word in words):
                scored.append(self._vocabulary.scored(hypothesis.tokens[index], hypothesis.logprobs[index]))
        text = "".join(word.text for word in words).strip()
        return Segment(span.start, span.end, text, hypothesis.confidence, flag=flag, tokens=tuple(scored))
