"""Feeds a recording to `listen` against a clock, and notes when each caption comes."""

import itertools
import math
import time
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import regex
from rapidfuzz.distance import Prefix

from stt_workflows.audio.samples import RATE, Samples
from stt_workflows.building.evaluation.records import Replay
from stt_workflows.cutting.endpointer import PAUSE_S
from stt_workflows.hearing.request import Request
from stt_workflows.live.listener import Listener
from stt_workflows.loading.loaded_model import Recogniser
from stt_workflows.transcript.records import Caption
from stt_workflows.writers.spacing import joined_text

BLOCK = RATE // 10
_SILENCE_AFTER = 2 * RATE
_WORDS = regex.compile(
    r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]|[\w--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]]+", regex.V1
)


class Feeder:
    """Gives each block when its last sample has been spoken. Where it `skips`, the clock jumps in place of waiting."""

    def __init__(self, blocks: Iterable[Samples], skips: bool) -> None:
        self._blocks = blocks
        self._skips = skips
        self._origin_s = time.perf_counter()
        self._started_s = 0.0
        self.fed_s = 0.0
        self._cpu_before_s = 0.0

    def clock_s(self) -> float:
        return time.perf_counter() - self._origin_s

    def now_s(self) -> float:
        """From the recording's start."""
        return self.clock_s() - self._started_s

    @property
    def cpu_s(self) -> float:
        return time.process_time() - self._cpu_before_s

    def __iter__(self) -> Iterator[Samples]:
        self._started_s = self.clock_s()
        self._cpu_before_s = time.process_time()
        for block in self._even_blocks():
            self.fed_s += len(block) / RATE
            early_s = max(0, self.fed_s - self.now_s())
            if self._skips:
                self._origin_s -= early_s
            else:
                time.sleep(early_s)
            yield block

    def _even_blocks(self) -> Iterator[Samples]:
        held = np.zeros(0, np.float32)
        for block in itertools.chain(self._blocks, [np.zeros(_SILENCE_AFTER, np.float32)]):
            held = np.concatenate([held, block])
            while len(held) >= BLOCK:
                yield held[:BLOCK]
                held = held[BLOCK:]


def timed_captions(recogniser: Recogniser, feeder: Feeder, request: Request) -> list[tuple[float, Caption]]:
    listener = Listener(recogniser, request, on_warning=lambda notice: None, clock=feeder.clock_s)
    return [(feeder.now_s(), caption) for caption in listener.captions(feeder)]


def replay(recogniser: Recogniser, blocks: Iterable[Samples], request: Request) -> Replay:
    """An accelerator may power down while it waits, so only on a CPU are the waits skipped."""
    feeder = Feeder(blocks, skips=recogniser.device == "cpu")
    timed = timed_captions(recogniser, feeder, request)
    captions = [caption for _, caption in timed]
    finals = [each for each in captions if each.final and each.text]
    first_delays_s, final_delays_s = delays(timed)
    return Replay(
        text=joined_text(finals, request),
        final_delays_s=tuple(final_delays_s),
        first_delays_s=tuple(first_delays_s),
        words=sum(len(_words(each)) for each in finals),
        words_taken_back=words_taken_back(captions),
        duration_s=round(feeder.fed_s, 2),
        cpu_s=round(feeder.cpu_s, 3),
        dropped_s=round(sum(each.end - each.start for each in captions if each.flag == "dropped"), 2),
    )


def delays(timed: Sequence[tuple[float, Caption]]) -> tuple[list[float], list[float]]:
    """For each stretch of speech between pauses: of its first words, and of its last final caption."""
    stretches: list[list[tuple[float, Caption]]] = []
    last_end_s = -math.inf
    for at_s, caption in timed:
        if not caption.text:
            continue
        if caption.start - last_end_s >= PAUSE_S - 1e-6:
            stretches.append([])
        last_end_s = caption.end
        stretches[-1].append((at_s, caption))
    first_captions = [stretch[0] for stretch in stretches]
    last_captions = [stretch[-1] for stretch in stretches]
    first_delays = [round(at_s - caption.start, 3) for at_s, caption in first_captions]
    final_delays = [round(at_s - caption.end, 3) for at_s, caption in last_captions if caption.final]
    return first_delays, final_delays


def words_taken_back(captions: Sequence[Caption]) -> int:
    """Those that a screen would erase: all from the first that changes. Case and punctuation do not count."""
    shown = [(_words(before), _words(after)) for before, after in itertools.pairwise(captions) if not before.final]
    return sum(len(before) - Prefix.similarity(before, after) for before, after in shown)


def _words(caption: Caption) -> list[str]:
    return _WORDS.findall(caption.text.casefold().replace("'", ""))
