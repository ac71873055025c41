"""All that the path from speech to words asks of a model. A family's `Recogniser` provides it."""

import functools
import itertools
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from stt_workflows.cutting.chunk import Chunk
from stt_workflows.cutting.span import Span
from stt_workflows.errors import InputError, WorkError, one_line
from stt_workflows.hearing.request import Request
from stt_workflows.hearing.thresholds import Thresholds
from stt_workflows.transcript.notices import Notice
from stt_workflows.transcript.records import Segment

Found: TypeAlias = Segment | Notice | None


class Decoder(ABC):
    """Hears chunks in the way that one request asks for."""

    @abstractmethod
    def feed(self, chunks: Sequence[Chunk]) -> Iterable[Found]:
        """What it hears, in order. One segment for each chunk will do, best with its timed words and their tokens.

        None stands for a chunk without words, and may as well be left out.
        """

    def finish(self) -> Iterable[Found]:
        """Whatever it has held back."""
        return ()


class BatchDecoder(Decoder):
    """Hears several chunks faster together than one by one. They may come from different recordings."""

    @abstractmethod
    def feed_each(self, chunks: Sequence[Chunk]) -> Iterable[Iterable[Found]]:
        """For each chunk, what it hears in it. That should not depend on the others."""

    def feed(self, chunks: Sequence[Chunk]) -> Iterable[Found]:
        return itertools.chain.from_iterable(self.feed_each(chunks))


class SpeechModel(ABC):
    window: int
    """The most samples that the model takes at once."""
    overlap = 0
    """How many samples of each neighbour a chunk should hold."""
    thresholds = Thresholds()
    is_reviewed = True
    """False for a model that ships in another runtime. Nothing is heard again or dropped, since an app would not."""

    # The options that it honours. The others are refused.
    takes_prompt = True
    takes_keywords = False
    detects_language = False

    scored_languages: Sequence[str] = ()
    """Those that `language_probabilities` knows. The core then follows the language, and names it in each request."""
    scores_phrases = False
    """Whether the model keeps a chunk's encoding, so that it can score the language of each `phrase` in it cheaply.

    Without that, the language is checked only at the start of a recording, unless the user has listed several.
    """

    def __init__(self, batch_size: int) -> None:
        self.lock = threading.Lock()
        self.batch_size = batch_size
        """How many chunks are cut ahead, and may be heard together. It may change between steps."""

    @abstractmethod
    def accept(self, request: Request) -> Request:
        """The request with the model's defaults filled in. Raises InputError for what it cannot do."""

    @abstractmethod
    def decoder(self, request: Request) -> Decoder:
        """It is asked for anew for each batch, so it should be quick to make."""

    def batch_size_for(self, request: Request) -> int:
        # Where chunks overlap, the time of a word would not tell which chunk it came from.
        return 1 if self.overlap else self.batch_size

    def shares_batches(self) -> bool:
        """Whether chunks of several recordings, or several whose language has been scored, may be heard together.

        Each must then get exactly the words that it would get alone, and be encoded only once.
        """
        return False

    @property
    def recordings_ahead(self) -> int:
        """How many waiting recordings are worth opening early: the rest of one batch, and the next batch."""
        return 2 * self.batch_size - 1 if self.batch_size > 1 else 0

    def expect(self, chunk: Chunk) -> None:  # noqa: B027
        """The chunk will soon be heard, so work on it may begin in the background."""

    def has_careful_search(self, request: Request) -> bool:
        """Whether the effort "careful" could give another text for this request."""
        return False

    def no_speech_probability(self, chunk: Chunk) -> float | None:
        """The model's own belief that nobody speaks in the chunk, if it has one."""
        return None

    def language_probabilities(
        self, chunk: Chunk, languages: Sequence[str], phrase: Span | None = None
    ) -> NDArray[np.float32]:
        """For each of these languages, the probability that the chunk is in it, or just that phrase of the chunk."""
        raise NotImplementedError("this model scores no languages")

    def checked(self, request: Request) -> Request:
        if request.keywords and not self.takes_keywords:
            raise InputError(
                "This package cannot boost keywords, since its library does the search. Leave them out, or use a "
                "package such as that of whisper_cpu.json."
            )
        if request.languages and not self.detects_language:
            raise InputError("This model does not detect languages. Give one language, or none.")
        return self.accept(request)

    @functools.cached_property
    def gives_word_times(self) -> bool:
        try:
            self.accept(Request(word_times=True))
        except InputError:
            return False
        return True

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Threads that share the model take turns."""
        with self.lock, failures_of_the_model():
            yield


@contextmanager
def failures_of_the_model() -> Iterator[None]:
    """A library's failure becomes a WorkError."""
    try:
        yield
    except (InputError, WorkError):
        raise
    except Exception as error:  # the libraries have no common base for their exceptions
        raise WorkError(f"The model failed: {one_line(error)}. `verify` tells if its package is damaged.") from error
