"""The method of whisper_streaming (Macháček, Dabre and Bojar, 2023) over faster-whisper, written from their paper.

Each update decodes a growing buffer again. Words on which two updates in a row agree are final.
"""

import numpy as np
from rapidfuzz.distance import Prefix

from stt_workflows import Caption
from stt_workflows.audio.samples import RATE

LEAST_NEW_S, LONGEST_BUFFER_S, PROMPT_CHARACTERS, MOST_REPEATED = 1, 15, 200, 5


def plain(words):
    return ["".join(filter(str.isalnum, text.casefold())) for _, _, text in words]


def caption(words, final):
    return Caption("".join(text for _, _, text in words).strip(), words[0][0], words[-1][1], final)


class LocalAgreement:
    def __init__(self, folder, threads):
        from faster_whisper import WhisperModel

        self._model = WhisperModel(folder, device="cpu", compute_type="int8", cpu_threads=threads)
        self._options = {"language": "en", "beam_size": 1, "temperature": 0, "vad_filter": True}

    def offline(self, samples):
        return "".join(each.text for each in self._model.transcribe(samples, **self._options)[0])

    def _words(self, buffer, offset_s, final):
        """Those after the last final one, each with its start and end."""
        prompt = "".join(text for _, end, text in final if end <= offset_s)[-PROMPT_CHARACTERS:]
        segments, _ = self._model.transcribe(buffer, initial_prompt=prompt, word_timestamps=True, **self._options)
        words = [(offset_s + each.start, offset_s + each.end, each.word) for one in segments for each in one.words]
        words = [each for each in words if not final or each[0] > final[-1][1] - 0.1]
        repeated = (
            count for count in range(MOST_REPEATED, 0, -1) if final and plain(final[-count:]) == plain(words[:count])
        )
        return words[next(repeated, 0) :]

    def timed_captions(self, feeder):
        buffer, offset_s, updated_s, final, pending, timed = np.zeros(0, np.float32), 0, 0, [], [], []
        for block in feeder:
            buffer = np.concatenate([buffer, block])
            if feeder.fed_s - updated_s < LEAST_NEW_S or feeder.now_s() - feeder.fed_s > 0.1:  # it takes all that waits
                continue
            updated_s, words = feeder.fed_s, self._words(buffer, offset_s, final)
            agreed = Prefix.similarity(plain(pending), plain(words))
            final, pending = final + words[:agreed], words[agreed:]
            timed += [(feeder.now_s(), caption(own, own is not pending)) for own in (words[:agreed], pending) if own]
            if len(buffer) > LONGEST_BUFFER_S * RATE and final:
                ends = [end for _, end, text in final if end > offset_s and text.endswith((".", "?", "!"))]
                cut_s = max(offset_s, ends[-1] if ends else final[-1][1])
                buffer, offset_s = buffer[round((cut_s - offset_s) * RATE) :], cut_s
        if rest := self._words(buffer, offset_s, final):
            timed.append((feeder.now_s(), caption(rest, final=True)))
        return timed
