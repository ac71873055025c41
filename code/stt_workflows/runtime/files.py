"""Transcribes many files, to standard output or a folder. One bad file does not stop the rest."""

import glob
import itertools
import logging
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from stt_workflows.data.audio import Audio, declared_duration_s, spooled
from stt_workflows.data.datasets.folders import audio_files
from stt_workflows.errors import InputError
from stt_workflows.files import write_text
from stt_workflows.progress import TerminalBar
from stt_workflows.runtime.formats import Renderer
from stt_workflows.runtime.recogniser import Recogniser
from stt_workflows.runtime.request import Options, Request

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
        if path.is_dir() and (files := audio_files(path)):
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
        stem = path if stems[str(path.with_suffix("")).lower()] > 1 else path.with_suffix("")
        taken[str(stem).lower()] += 1
        count = taken[str(stem).lower()]
        inputs.append(Input(name, stem if count == 1 else stem.with_name(f"{stem.name}-{count}")))
    return inputs


@dataclass(frozen=True)
class FileTranscriber:
    recogniser: Recogniser
    format: str
    output_dir: Path | None
    split_channels: bool
    options: Options

    def transcribe_all(self, inputs: Sequence[Input]) -> int:
        """Returns how many could not be transcribed."""
        self.recogniser.accept(Request(**self.options))
        if len(inputs) > 1 and self.format in ("srt", "vtt") and not self.output_dir:
            raise InputError(f"One .{self.format} file cannot hold {len(inputs)} recordings. Add --output-dir.")
        if self.output_dir and self.output_dir.is_file():
            raise InputError(f"{self.output_dir}: this is a file. Give a folder to --output-dir.")
        failed = 0
        for each in inputs:
            try:
                self._transcribe(each, labelled=len(inputs) > 1)
            except InputError as error:
                log.error("%s", error)
                failed += 1
        if failed and len(inputs) > 1:
            log.error("%d of the %d files could not be transcribed.", failed, len(inputs))
        return failed

    def _transcribe(self, each: Input, labelled: bool) -> None:
        if Path(each.name).is_dir():
            raise InputError(f"{each.name}: this folder holds no audio or video files. Name the files themselves.")
        if self.output_dir is None:
            for piece in self._pieces(each.name, labelled):
                with tqdm.external_write_mode():
                    print(piece, end="", flush=True)
            return
        target = self.output_dir / f"{each.output_stem}.{self.format}"
        text = "".join(self._pieces(each.name, labelled=False))
        if target.exists() and target.read_bytes() != text.encode():  # it may be a reference, or corrected by hand
            backups = (target.with_name(f"{target.name}.{number}.bak") for number in itertools.count(1))
            kept = next(path for path in backups if not path.exists())
            log.warning("%s was there already, and is now %s.", target, target.rename(kept).name)
        target.parent.mkdir(parents=True, exist_ok=True)
        write_text(target, text)
        print(target, flush=True)

    def _pieces(self, name: str, labelled: bool) -> Iterator[str]:
        renderer = Renderer(self.format, name.encode("utf-8", "replace").decode(), labelled)
        with _opened(name) as audio:
            total_s = declared_duration_s(audio)
            if self.split_channels:
                transcript = self.recogniser.transcribe(audio, split_channels=True, **self.options)
                yield renderer.whole(transcript)
            else:
                transcription = self.recogniser.stream(audio, **self.options)
                with TerminalBar(total=total_s and round(total_s), desc=Path(name).name, unit="s") as bar:
                    for segment in transcription:
                        bar.update(int(segment.end) - bar.n)
                        yield renderer.segment(segment)
                transcript = transcription.finish()
                yield renderer.ending(transcript)
        for each in transcript.segments:
            if each.flag:
                log.warning("%s, %.1f to %.1f s: the text is suspect (%s).", name, each.start, each.end, each.flag)
        if total_s and transcript.duration < 0.9 * total_s - 1:
            message = "%s: its header says %.0f s, and it holds %.0f s. It may be cut short."
            log.warning(message, name, total_s, transcript.duration)


@contextmanager
def _opened(name: str) -> Iterator[Audio]:
    """A pipe can be read only once, and the audio is opened several times."""
    if name != STANDARD_INPUT and not Path(name).is_fifo():
        yield name
        return
    with (
        nullcontext(sys.stdin.buffer) if name == STANDARD_INPUT else Path(name).open("rb") as pipe,
        spooled(pipe) as spool,
    ):
        yield spool
