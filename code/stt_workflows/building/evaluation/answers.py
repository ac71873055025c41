"""What a listener heard at each place. Answers cost their time, so they are kept for every later run."""

from pathlib import Path

from filelock import FileLock
from pydantic import ValidationError
from rapidfuzz.distance import Levenshtein

from stt_workflows.building.evaluation.records import Answer, Place, Utterance
from stt_workflows.building.evaluation.scoring import normaliser_of
from stt_workflows.errors import InputError
from stt_workflows.files import user_cache_folder, write_text
from stt_workflows.records import Record, first_problem

_OWNER_ONLY = 0o700


class RecordingsAnswers(Record):
    by_place: dict[str, Answer] = {}


class Answers:
    """A file for each recording, named by the hash of its sound."""

    def __init__(self) -> None:
        self.folder = user_cache_folder() / "answers"

    def given_for(self, utterance: Utterance) -> Utterance:
        """With the answers to its places. One that the report holds already stays, unless there is a later one."""
        if utterance.reference is not None or not utterance.places:
            return utterance
        kept = self._read(utterance).by_place
        places = [each.changed(answer=kept[each.id]) if each.id in kept else each for each in utterance.places]
        return utterance.model_copy(update={"places": tuple(places)})

    def keep(self, utterance: Utterance, place: Place, answer: Answer) -> None:
        self.folder.mkdir(_OWNER_ONLY, parents=True, exist_ok=True)
        with FileLock(self.folder / ".lock"):  # two reviews may share a recording
            by_place = self._read(utterance).by_place | {place.id: answer}
            write_text(self._file(utterance), RecordingsAnswers(by_place=by_place).model_dump_json(indent=1))

    def files(self) -> list[Path]:
        return sorted(self.folder.glob("*.json"))

    def _read(self, utterance: Utterance) -> RecordingsAnswers:
        file = self._file(utterance)
        try:
            return RecordingsAnswers.model_validate_json(file.read_bytes())
        except (FileNotFoundError, NotADirectoryError, PermissionError):  # a shared cache may hold another user's
            return RecordingsAnswers()
        except ValidationError as error:
            raise InputError(f"{file}, {first_problem(error)}. Remove it, and review that recording again.") from None

    def _file(self, utterance: Utterance) -> Path:
        return self.folder / f"{utterance.audio_id}.json"


def answer_of(utterance: Utterance, place: Place, choice: str, typed: str = "") -> Answer:
    """`typed` is all that was said, with the words that are shown around the place."""
    if choice != "neither":
        effects = {"original": place.size, "package": -place.size, "unsure": None}
        return Answer.model_validate({"choice": choice, "effect": effects[choice]})
    normaliser = normaliser_of(utterance)
    errors = [
        Levenshtein.distance(normaliser.split(typed), normaliser.split(f"{place.before} {version} {place.after}"))
        for version in (place.original, place.package)
    ]
    return Answer(choice="neither", typed=typed, effect=errors[1] - errors[0])
