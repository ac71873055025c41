"""One review: the questions that a report raises, the answers to them, and the report that follows from those."""

import itertools
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from filelock import Timeout
from pydantic import Field

from stt_workflows.building.evaluation.answers import Answers, answer_of
from stt_workflows.building.evaluation.records import Place, Utterance
from stt_workflows.building.evaluation.sampling import in_order_of_asking
from stt_workflows.building.report.answer import answer
from stt_workflows.building.report.records import Report
from stt_workflows.building.report.wording import clock
from stt_workflows.building.report.writing import write_report
from stt_workflows.building.review_page.clips import Clips
from stt_workflows.building.review_page.rejudging import with_answers
from stt_workflows.building.runs.swap import REJECTED, locked
from stt_workflows.building.workflow.spec import ACCURACY_FIGURES
from stt_workflows.errors import InputError
from stt_workflows.records import Record

_QUESTIONS_AT_ONCE = 2000  # hours of listening


class Reply(Record):
    """An answer as the page gives it, which does not know whose version is which."""

    id: str
    choice: Literal["first", "second", "neither", "unsure"]
    typed: str = Field("", max_length=20_000)


@dataclass(frozen=True)
class Question:
    utterance: Utterance
    place: Place

    @property
    def sides(self) -> tuple[str, str]:
        """Whose version comes first. The place's hash decides, in digits that its turn does not depend on."""
        return ("original", "package") if int(self.place.id[-1], 16) % 2 else ("package", "original")

    def shown(self) -> dict[str, Any]:
        place = self.place
        versions = [getattr(place, side) for side in self.sides]
        where = f"{self.utterance.audio}, at {clock(place.start_s)}"
        return {"id": place.id, "where": where, "before": place.before, "versions": versions, "after": place.after}


class Review:
    """Its methods may be called from several threads."""

    def __init__(self, folder: Path, moved_to: Sequence[str] | None = None) -> None:
        self._folder = folder if folder.is_dir() else folder.parent
        self._written = _reviewable(folder)
        self.report = with_answers(self._written)
        self._questions = _questions_in(self.report)
        self._clips = Clips(self.report, [each.utterance for each in self._questions.values()], moved_to)
        self._updating = threading.Lock()

    def state(self) -> dict[str, Any]:
        questions = _questions_in(self.report).values()
        left = [each for each in questions if not each.place.answer]
        goals = [goal.explanation for goal in self.report.goals if goal.figure in ACCURACY_FIGURES]
        found = answer(self.report)
        return {
            "questions": [each.shown() for each in left[:_QUESTIONS_AT_ONCE]],
            "answered": len(questions) - len(left),
            "places": len(questions),
            "status": found.status,
            "answer": found.sentence,
            "figures": " ".join(dict.fromkeys(goals)),
        }

    def clip(self, place_id: str, with_more: bool) -> bytes:
        question = self._question(place_id)
        return self._clips.wav(question.utterance, question.place, with_more)

    def record(self, reply: Reply) -> None:
        """The answer is kept first, so that it outlasts whatever may befall the report."""
        question = self._question(reply.id)
        choice = dict(zip(("first", "second"), question.sides, strict=True)).get(reply.choice, reply.choice)
        Answers().keep(
            question.utterance, question.place, answer_of(question.utterance, question.place, choice, reply.typed)
        )
        self.write_report()

    def write_report(self) -> None:
        with self._updating:
            self.report = with_answers(self.report)
            if self.report == self._written:
                return
            run_folder = self._folder.parent if self._folder.name == REJECTED else self._folder
            try:
                with locked(run_folder):
                    if Report.read(self._folder).created != self.report.created:
                        raise InputError(
                            f"{self._folder}: a later run has replaced the report. Start the review again."
                        )
                    self._written = write_report(self.report, self._folder)
            except Timeout:
                raise InputError(
                    f"{self._folder}: a run is writing here. Start the review again once it ends."
                ) from None

    def _question(self, place_id: str) -> Question:
        if place_id not in self._questions:
            raise InputError("This report has no such place. Load the page again.")
        return self._questions[place_id]


def _reviewable(folder: Path) -> Report:
    report = Report.read(folder)
    if report.redacted:
        raise InputError(f"{folder}: the report is redacted, and holds no words. Run again without --redact.")
    unreferenced = [each for result in report.delivered for each in result.utterances if each.reference is None]
    if not unreferenced:
        raise InputError(f"{folder}: there is nothing to review, since no recording in the report lacks a reference.")
    if not any(each.vs_input for each in unreferenced):
        raise InputError(
            f"{folder}: the report does not compare the package with its original. Use `evaluate --model`."
        )
    if not any(each.places for each in unreferenced):
        if any(each.vs_input and each.vs_input.errors for each in unreferenced):
            raise InputError(f"{folder}: the report is from an earlier release, and lacks the times. Run it again.")
        raise InputError(f"{folder}: there is nothing to review, since the package and the original never differ.")
    return report


def _questions_in(report: Report) -> dict[str, Question]:
    """In the order of asking. Each data set and device is a sample of its own, and they take turns."""
    samples = []
    for result in report.delivered:
        own = {
            place.id: Question(each, place)
            for each in result.utterances
            if each.reference is None
            for place in each.places
        }
        places = in_order_of_asking([each.place for each in own.values()])
        samples.append([own[place.id] for place in places])
    questions: dict[str, Question] = {}
    for question in filter(None, itertools.chain.from_iterable(itertools.zip_longest(*samples))):
        questions.setdefault(question.place.id, question)
    return questions
