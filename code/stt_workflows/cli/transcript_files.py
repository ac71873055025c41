"""Transcribes many files, to standard output or a folder. One bad file does not stop the rest."""

import glob
import itertools
import logging
import sys
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from stt_workflows.audio.folders import audio_files
from stt_workflows.audio.media_file import spooled
from stt_workflows.audio.reading import Audio, declared_duration_s
from stt_workflows.errors import InputError
from stt_workflows.files import hash_json, write_text, written_aside
from stt_workflows.hearing.request import Options, Request
from stt_workflows.loading.loaded_model import Recogniser
from stt_workflows.progress import TerminalBar
from stt_workflows.transcribing.transcription import Transcription
from stt_workflows.transcript.notices import Notice
from stt_workflows.transcript.records import Transcript
from stt_workflows.writers.finished_work import FinishedWork, audio_hash
from stt_workflows.writers.formats import Renderer, renderer_for, rttm_name, warnings_in

STANDARD_INPUT = "-"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Input:
    name: str
    output_stem: Path
    """Relative to the output folder."""


def find_inputs(names: Sequence[str]) -> list[Input]:
    found: dict[str, Path] = {}
    for name in names:
        path = Path(name)
        files = audio_files(path) if path.is_dir() else []
        if files:
            found |= {str(file): file.relative_to(path) for file in files}
        else:
            # Windows' shells leave wildcards to the program.
            matches = [] if path.exists() else sorted(glob.glob(name))  # noqa: PTH207
            found |= {
                match: Path("stdin" if match == STANDARD_INPUT else Path(match).name or "audio")
                for match in matches or [name]
            }
    stems = Counter(str(path.with_suffix("")).lower() for path in found.values())
    taken: Counter[str] = Counter()
    inputs = []
    for name, path in found.items():  # a.wav and a.mp3 must not share one transcript
        without_suffix = path.with_suffix("")
        shares_its_stem = stems[str(without_suffix).lower()] > 1
        stem = path if shares_its_stem else without_suffix
        taken[str(stem).lower()] += 1
        count = taken[str(stem).lower()]
        inputs.append(Input(name, stem if count == 1 else stem.with_name(f"{stem.name}-{count}")))
    return inputs


def check_destination(inputs: Sequence[Input], form: str, output_dir: Path | None, skip_existing: bool) -> None:
    if len(inputs) > 1 and form in ("srt", "vtt") and not output_dir:
        raise InputError(f"One .{form} file cannot hold {len(inputs)} recordings. Add --output-dir.")
    if form == "rttm" and not output_dir:
        ((name, count),) = Counter(rttm_name(each.name).casefold() for each in inputs).most_common(1)
        if count > 1:
            raise InputError(f'One .rttm file cannot hold {count} recordings called "{name}". Add --output-dir.')
    if output_dir and output_dir.is_file():
        raise InputError(f"{output_dir}: this is a file. Give a folder to --output-dir.")
    if skip_existing and not output_dir:
        raise InputError("--skip-existing looks for transcripts in a folder. Add --output-dir.")


@dataclass(frozen=True)
class FileTranscriber:
    recogniser: Recogniser
    format: str
    output_dir: Path | None
    split_channels: bool
    track: int | None
    options: Options

    def transcribe_all(self, inputs: Sequence[Input], skip_existing: bool = False) -> int:
        """Returns how many could not be transcribed."""
        self.recogniser.checked(Request.of(self.options))  # so that a wrong option is refused once, not for each file
        finished = FinishedWork(self.output_dir, self._settings_hash()) if self.output_dir else None
        targets = [_in_utf8(f"{each.output_stem.as_posix()}.{self.format}") for each in inputs]
        if finished and skip_existing:
            targets = finished.names_for([Path(each.name) for each in inputs], targets)
        pairs = zip(inputs, targets, strict=True)
        jobs = (self._job(each.name, target, finished, skip_existing) for each, target in pairs)
        failed = 0
        for number, (job, later) in enumerate(_with_following(jobs, self.recogniser.recordings_ahead), 1):
            if job.is_done:
                log.info("%s is skipped, since %s is its transcript.", job.name, job.target)
                continue
            if finished and len(inputs) > 1:
                log.info("%d of %d: %s", number, len(inputs), job.name)
            others = [each.transcription for each in later if each.transcription]
            try:
                if finished:
                    self._to_file(job, others, finished)
                else:
                    self._render(job, others, self._renderer(job.name, is_labelled=len(inputs) > 1), _show)
            except InputError as error:
                log.error("%s", error)
                failed += 1
        if failed and len(inputs) > 1:
            log.error("%d of the %d files could not be transcribed.", failed, len(inputs))
        return failed

    def _renderer(self, name: str, is_labelled: bool = False) -> Renderer:
        return renderer_for(self.format, _in_utf8(name), is_labelled, with_words=bool(self.options.get("word_times")))

    def _settings_hash(self) -> str:
        manifest = self.recogniser.model.manifest.model_dump(mode="json")
        return hash_json([manifest, self.options, self.split_channels, self.track])

    def _job(self, name: str, target: str, finished: FinishedWork | None, skip_existing: bool) -> "_Job":
        if finished and skip_existing and finished.is_done(Path(name), target):
            return _Job(name, target, is_done=True)
        hashed = audio_hash(Path(name)) if finished else ""  # first, since a recorder may still be adding to the file
        if self.split_channels or is_pipe(name) or Path(name).is_dir():
            return _Job(name, target, hashed)
        return _Job(name, target, hashed, self.recogniser.stream(name, track=self.track, **self.options))

    def _to_file(self, job: "_Job", others: Sequence[Transcription], finished: FinishedWork) -> None:
        assert self.output_dir is not None
        renderer = self._renderer(job.name)
        pieces: list[str] = []
        transcript = self._render(job, others, renderer, pieces.append)
        warnings = [] if renderer.holds_notices else warnings_in(transcript)
        _save(self.output_dir / job.target, "".join(pieces), warnings)
        if job.audio_hash:
            finished.record(Path(job.name), job.audio_hash, job.target)

    def _render(
        self, job: "_Job", others: Sequence[Transcription], renderer: Renderer, write: Callable[[str], None]
    ) -> Transcript:
        refuse_folder(job.name)
        with _opened(job.name) as audio:
            if self.split_channels:
                transcript = self.recogniser.transcribe(audio, track=self.track, split_channels=True, **self.options)
                write(renderer.whole(transcript))
                return transcript
            total_s = declared_duration_s(audio) if sys.stderr.isatty() else None  # for the bar
            transcription = job.transcription or self.recogniser.stream(audio, track=self.track, **self.options)
            with TerminalBar(total=total_s and round(total_s), desc=Path(job.name).name, unit="s") as bar:
                while not transcription.is_finished:
                    for segment in transcription.step(others):
                        write(renderer.segment(segment))
                    bar.update(int(transcription.seconds_heard) - bar.n)
        transcript = transcription.finish()
        write(renderer.ending(transcript))
        return transcript


@dataclass(frozen=True)
class _Job:
    name: str
    target: str
    audio_hash: str = ""
    transcription: Transcription | None = None
    """For an ordinary file, which may be read before its turn."""
    is_done: bool = False


def _with_following(jobs: Iterator[_Job], count: int) -> Iterator[tuple[_Job, list[_Job]]]:
    """Each job, with up to so many of those after it."""
    waiting = deque(itertools.islice(jobs, count + 1))
    while waiting:
        yield waiting.popleft(), list(waiting)
        waiting.extend(itertools.islice(jobs, 1))


def refuse_folder(name: str) -> None:
    """`find_inputs` leaves a folder among the inputs only if it has found nothing in it."""
    if Path(name).is_dir():
        raise InputError(f"{name}: this folder holds no audio or video files. Name the files themselves.")


def is_pipe(name: str) -> bool:
    return name == STANDARD_INPUT or Path(name).is_fifo()


def _save(target: Path, text: str, warnings: Sequence[Notice]) -> None:
    """The old transcript is not touched until the disk has taken all of the new one."""
    target.parent.mkdir(parents=True, exist_ok=True)
    notices_file = target.with_name(f"{target.name}.notices")
    with written_aside(target, text) as new:
        if warnings:
            write_text(notices_file, "".join(f"{notice}\n" for notice in warnings))
        else:
            notices_file.unlink(missing_ok=True)
        if target.exists() and target.read_bytes() != text.encode():  # it may be a reference, or corrected by hand
            backups = (target.with_name(f"{target.name}.{number}.bak") for number in itertools.count(1))
            kept = next(path for path in backups if not path.exists())
            log.warning("%s was there already, and is now %s.", target, target.rename(kept).name)
        new.replace(target)
    print(target, flush=True)


def _in_utf8(name: str) -> str:
    """A file's name may hold any bytes."""
    return name.encode("utf-8", "replace").decode()


def _show(text: str) -> None:
    with tqdm.external_write_mode():
        print(text, end="", flush=True)


@contextmanager
def _opened(name: str) -> Iterator[Audio]:
    """A pipe can be read only once, and the audio is opened several times."""
    if not is_pipe(name):
        yield name
        return
    with (
        nullcontext(sys.stdin.buffer) if name == STANDARD_INPUT else Path(name).open("rb") as pipe,
        spooled(pipe) as spool,
    ):
        yield spool
