"""Chooses a model for `transcribe`, where the user names none: the best that suits the speech and the machine."""

import itertools
import logging
from collections import Counter
from collections.abc import Sequence

import numpy as np

from stt_workflows.audio.reading import stream_audio
from stt_workflows.building.runs.cached_package import cached_package
from stt_workflows.building.runs.chain.cache import Cache
from stt_workflows.cli.transcript_files import is_pipe, refuse_folder
from stt_workflows.errors import InputError
from stt_workflows.hearing.request import Request
from stt_workflows.loading.family import DefaultModel
from stt_workflows.loading.installed import families
from stt_workflows.loading.loaded_model import Recogniser
from stt_workflows.memory import usable_memory_gib
from stt_workflows.opening import load
from stt_workflows.progress import track
from stt_workflows.transcribing.language_tracker import OPENING_CHUNKS
from stt_workflows.transcript.languages import is_known, language_code, language_name
from stt_workflows.transcript.notices import Notices

_MOST_SHARE_OF_MEMORY = 0.8  # for building; the system and other programs need the rest
_LEAST_PROBABILITY = 0.7  # that a recording is in one of a model's languages

Languages = dict[str, float]
"""For one recording, the probability of each."""

log = logging.getLogger(__name__)


def choose_model(audio_names: Sequence[str], audio_track: int | None, request: Request, threads: int | None) -> str:
    """Returns its name on the Hub. One model serves all the recordings."""
    offered = [model for family in families().values() for model in family.default_models]
    offered.sort(key=lambda model: model.rank)
    smallest = min((model for model in offered if not model.languages), key=lambda model: model.build_memory_gib)
    readable = _readable(audio_names, audio_track)

    if request.language or request.languages:
        spoken = [{_known_code(tag): 1.0} for tag in request.languages or [str(request.language)]]
    elif any(is_pipe(name) for name in readable):
        spoken = [{}]  # a pipe can be read only once, so it may be in any language
    else:
        spoken = _detected(readable, audio_track, _detector(smallest, threads))
    if not spoken:
        log.info("No speech was found, so the smallest model is taken: %s.", smallest.name)
        return smallest.name

    suitable = [model for model in offered if _suits(model, spoken, request)]
    memory_gib = usable_memory_gib()
    fitting = [model for model in suitable if model.build_memory_gib <= _MOST_SHARE_OF_MEMORY * memory_gib]
    chosen = fitting[0] if fitting else smallest
    log.info("For %s, the model is %s. To use another, name it before the audio.", _in_words(spoken), chosen.name)
    if suitable[0] != chosen:
        best = suitable[0].name
        log.info("%s is more accurate, but this machine's %.0f GiB are too few to build it.", best, memory_gib)
    return chosen.name


def _readable(audio_names: Sequence[str], audio_track: int | None) -> list[str]:
    """Raises the first one's error if none can be read, so that nothing is downloaded in vain."""
    readable = []
    errors = []
    for name in audio_names:
        try:
            refuse_folder(name)
            if not is_pipe(name):
                next(stream_audio(name, Notices(is_quiet=True), track=audio_track), None)
            readable.append(name)
        except InputError as error:
            errors.append(error)
    if not readable:
        raise errors[0]
    return readable


def _known_code(tag: str) -> str:
    code = language_code(tag)
    if not is_known(code):
        raise InputError(f'No default model knows the language "{tag}". Give a code such as en, or name a model.')
    return code


def _detector(model: DefaultModel, threads: int | None) -> Recogniser:
    def explain() -> None:
        log.info("No language was given, so %s will find it out first.", model.name)

    package = cached_package(model.name, Cache(), threads, before_building=explain)
    return load(package.folder, threads=threads).as_recogniser()


def _detected(audio_names: Sequence[str], audio_track: int | None, detector: Recogniser) -> list[Languages]:
    """From the first speech of each recording that has any."""
    known = detector.scored_languages
    spoken = []
    for name in track(audio_names, "Detecting languages", "file"):
        blocks = stream_audio(name, Notices(is_quiet=True), track=audio_track)
        try:
            chunks = list(itertools.islice(detector.chunks(blocks), OPENING_CHUNKS))
        except InputError:
            continue  # transcribing will report it
        speech_s = sum(chunk.speech_s() for chunk in chunks)
        if speech_s:
            with detector.in_use():
                votes = [detector.language_probabilities(chunk, known) * chunk.speech_s() for chunk in chunks]
            probabilities = np.sum(votes, axis=0) / speech_s
            spoken.append(dict(zip(known, probabilities.tolist(), strict=True)))
    return spoken


def _suits(model: DefaultModel, spoken: Sequence[Languages], request: Request) -> bool:
    asked_for = {
        "translate": request.is_translation,
        "prompt": request.prompt,
        "beams": request.beams,
        "max_new_tokens": request.max_new_tokens,
        "languages": request.languages,
    }
    if any(asked_for[option] for option in model.refuses):
        return False
    if not model.languages:
        return True
    for probabilities in spoken:
        if sum(probabilities.get(language, 0) for language in model.languages) < _LEAST_PROBABILITY:
            return False
    return True


def _in_words(spoken: Sequence[Languages]) -> str:
    """As in "English and German", with the commonest first."""
    likeliest = Counter(max(each, key=lambda language: each[language]) for each in spoken if each)
    names = [language_name(code).title() for code, _ in likeliest.most_common()]
    if not names:
        return "speech in any language"
    if len(names) == 1:
        return names[0]
    return f"{', '.join(names[:-1])} and {names[-1]}"
