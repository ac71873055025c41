"""Tells a hypothesis that is not what was said: a loop, text over no speech, or the prompt written out."""

import difflib
import re
from typing import TYPE_CHECKING

from stt_families.whisper.hypothesis import Hypothesis
from stt_families.whisper.loops import end_of_first_turn, is_loop
from stt_families.whisper.passage import POSITION, Passage
from stt_workflows.plugin import RATE

if TYPE_CHECKING:
    from stt_families.whisper.recogniser import WhisperRecogniser

GUESSED, UNSURE = 0.27, 0.6
_LEAST_NO_SPEECH = 0.25  # speech under babble as loud as itself gets up to this
_LOOP_CONFIDENCE = 0.45  # a loop is always sure of itself, so its own figure says nothing
_SURE_VOICE, _A_WORD_S = 0.9, 0.3
_CLEAR_SPEECH_S, _CLEAR_SPEECH_DB = 1.5, 20  # one voice falls so far between words

_ECHOED_WORDS = 3
_SAME_SPEECH = 0.7


def fault_of(whisper: "WhisperRecogniser", passage: Passage, hypothesis: Hypothesis) -> str | None:
    if is_loop(whisper.vocabulary.text(hypothesis.tokens), passage.audio.duration_s):
        return "loop"
    if hypothesis.ended:
        return None
    return "token_limit" if end_of_first_turn(hypothesis.tokens, whisper.settings.tokens.end) is None else "loop"


def is_invented(whisper: "WhisperRecogniser", passage: Passage, hypothesis: Hypothesis, fault: str | None) -> bool:
    """Whether the model believes less in its text than in there being no speech. Clear speech is never given up."""
    no_speech, confidence = whisper.settings.tokens.no_speech, _LOOP_CONFIDENCE if fault else hypothesis.confidence
    if no_speech is None or confidence is None or not hypothesis.logprobs or confidence > UNSURE:
        return False
    sure_s = sum(map(len, passage.speech_runs(range(len(passage)), _SURE_VOICE))) * POSITION / RATE
    if sure_s >= _CLEAR_SPEECH_S and passage.audio.level_range_db() >= _CLEAR_SPEECH_DB:
        return False
    if sure_s < _A_WORD_S and confidence < GUESSED:
        return True
    least = _LEAST_NO_SPEECH if fault and not sure_s else max(_LEAST_NO_SPEECH, confidence)
    return bool(whisper.first_token_probabilities(passage.audio, [no_speech])[0] > least)


def may_be_a_crowd(whisper: "WhisperRecogniser", passage: Passage) -> bool:
    """One voice's first word may be as even in level, but the model then knows it for speech."""
    if not passage.audio.is_even():
        return False
    if (no_speech := whisper.settings.tokens.no_speech) is None or passage.audio.clear_speech_s() < _A_WORD_S:
        return True
    return bool(whisper.first_token_probabilities(passage.audio, [no_speech])[0] > _LEAST_NO_SPEECH)


def echoes_prompt(text: str, prompt: str) -> bool:
    """Whether much of the text, or a run of its words, stands in the prompt. That may be right, and is then checked."""
    words, prompted = _words(text), _words(prompt)
    runs = (" ".join(words[start : start + _ECHOED_WORDS]) for start in range(len(words) - _ECHOED_WORDS + 1))
    joined, known = " ".join(prompted), set(prompted)
    return 2 * sum(word in known for word in words) >= len(words) or any(run in joined for run in runs)


def is_the_same_speech(prompted: str, plain: str) -> bool:
    """A prompt may change the spelling, but not what was said."""
    one, other = (" ".join(_words(text)) for text in (prompted, plain))
    return difflib.SequenceMatcher(None, one, other, autojunk=False).ratio() >= _SAME_SPEECH


def _words(text: str) -> list[str]:
    return re.findall(r"[\u2e80-\u9fff]|[^\W\u2e80-\u9fff]+", text.casefold())
