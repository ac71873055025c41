"""A data set that has been read, checked and hashed."""

import logging
import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice, repeat, zip_longest
from pathlib import Path, PurePath

from stt_workflows.building.datasets.columns import plain
from stt_workflows.building.datasets.discovery import read_recordings
from stt_workflows.building.datasets.false_references import without_false_references
from stt_workflows.building.datasets.recording import Recording
from stt_workflows.building.datasets.rttm_files import with_rttm_turns
from stt_workflows.building.datasets.selection import splits_among
from stt_workflows.building.datasets.source import SAMPLE, DataSource
from stt_workflows.errors import InputError, suggest
from stt_workflows.files import hash_json
from stt_workflows.loading.family import Family
from stt_workflows.model.folder import Model
from stt_workflows.progress import track
from stt_workflows.resources import resource_folder
from stt_workflows.transcript.languages import is_known, language_code

_PROBLEMS_SHOWN = 10
_MOST_GROUPS = 12

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Dataset:
    name: str
    recordings: tuple[Recording, ...]
    audio_hashes: tuple[str, ...]
    """One for each recording, covering the part of the file that it uses."""
    synthetic: bool = False
    origin: str = ""
    """What it was read from, for people."""
    group_by: tuple[str, ...] = ()
    """The columns that results are broken down by, besides language and speaker."""
    files: tuple[str, ...] = ()
    """Every list, reference and audio file that its recordings come from, from the data set's own name on."""
    notices: tuple[str, ...] = ()
    source: DataSource = field(default_factory=DataSource)

    @classmethod
    def load(cls, name: str, source: DataSource, purpose: str) -> "Dataset":
        """Every recording is decoded once now, so that a bad one stops the run before its long part."""
        sets = [zip(repeat(index), read_recordings(each, source, purpose)) for index, each in enumerate(source.names)]
        in_turn = filter(None, chain.from_iterable(zip_longest(*sets)))  # so that a limit takes from every set
        taken = islice(in_turn, source.max_samples if source.seed is None else None)
        recordings = [recording for _, recording in sorted(taken, key=lambda pair: pair[0])]
        if source.max_samples and len(recordings) > source.max_samples:
            chosen = random.Random(source.seed).sample(range(len(recordings)), source.max_samples)
            recordings = [recordings[index] for index in sorted(chosen)]
        if not recordings:
            raise InputError(f"{', '.join(source.names)}: it holds no recordings. Check the path.")
        notices = list(_check_options(source, recordings))
        if source.language:
            recordings = _in_language(recordings, language_code(source.language))
        if purpose == "evaluation":
            _check_for_missed_cuts(recordings)
        recordings = _without_absolute_names(recordings)
        origin = " and ".join(map(_short_name, source.names))
        group_by = _columns_to_group_by(recordings, source)
        hashes = _check_and_hash(name, recordings)
        files = _files_read(recordings, source)
        if purpose == "evaluation":
            recordings, of_references = without_false_references(recordings)
            recordings, of_turns = with_rttm_turns(recordings)
            notices += [*of_references, *of_turns]
        said = tuple(f'In the data set "{name}", {each}' for each in notices)
        return cls(name, tuple(recordings), hashes, SAMPLE in source.names, origin, group_by, files, said, source)

    @property
    def has_references(self) -> bool:
        return any(each.reference is not None for each in self.recordings)

    @property
    def has_all_references(self) -> bool:
        return all(each.reference is not None for each in self.recordings)

    @property
    def has_turns(self) -> bool:
        return any(each.turns for each in self.recordings)

    @property
    def distinct_recordings(self) -> list[Recording]:
        """Audio that is listed twice counts once."""
        return list(dict(zip(self.audio_hashes, self.recordings, strict=True)).values())

    def warnings(self) -> list[str]:
        return [*self.notices, *self._reference_warnings()]

    def _reference_warnings(self) -> list[str]:
        if not self.has_references:
            has_rows = any(each.is_row for each in self.recordings)
            remedy = " If a column holds them, name it as text_col." if has_rows else ""
            lack = f'The data set "{self.name}" has no references, which are transcripts that you trust'
            return [f"{lack}, so accuracy can only be estimated.{remedy}"]
        without = [each.name for each in self.recordings if each.reference is None]
        if without:
            return [
                f'In the data set "{self.name}", {len(without):,} of the {len(self.recordings):,} recordings have no '
                f"reference, such as {without[0]}. The error rate is measured on the others."
            ]
        if not any(each.reference for each in self.recordings):
            return [f'Every reference in "{self.name}" is empty, so each word that is heard counts as an insertion.']
        return []

    def audio_sha256(self) -> str:
        return hash_json([self.audio_hashes, [recording.language for recording in self.recordings]])

    def references_sha256(self) -> str:
        return hash_json([[recording.reference, recording.speaker] for recording in self.recordings])

    def subset(self, indices: Sequence[int]) -> "Dataset":
        recordings, hashes = zip(*((self.recordings[i], self.audio_hashes[i]) for i in indices), strict=True)
        return replace(self, recordings=recordings, audio_hashes=hashes)

    def check_languages(self, model: Model) -> None:
        """Before the long work, and with the place."""
        known = Family.of(model).languages(model)
        for recording in self.recordings:
            if known and recording.language and recording.language not in known:
                raise InputError(
                    f'{recording.place}: the model has no language "{recording.language}". '
                    f"{suggest(recording.language, known)} Or set the data set's language, as with --language."
                )

    def overlap(self, other: "Dataset") -> int:
        return len(set(self.audio_hashes) & set(other.audio_hashes))


def _check_options(source: DataSource, recordings: list[Recording]) -> Iterator[str]:
    """Refuses one that would seem to choose other data. Yields a warning for one that changes or means less."""
    columns = (f"{role}_col" for role in ("audio", "text", "language", "speaker"))
    column = next((each for each in columns if getattr(source, each)), None)
    if column and not any(each.is_row for each in recordings):
        if not source.columns_are_optional:
            raise InputError(
                f"{', '.join(source.names)}: {column} names a column, and this layout has none. Leave it out."
            )
        yield f"{column} has no effect, since its layout has no columns."
    if source.seed is not None and not source.max_samples:
        yield "seed has no effect without a limit, so every recording is taken."
    if source.function != "load" and not source.user_script:
        yield "function has no effect without a user_script."
    splits = set() if source.split else splits_among(recordings)
    if "train" in splits and len(splits) > 1:
        yield f"{' and '.join(sorted(splits))} are pooled. Set split, as with --split, to take one."
    if source.language:
        language = language_code(source.language)
        overruled = _overruled_languages(recordings)
        others = sorted(filter(None, overruled - {language}))
        if others:
            yield f'"{language}" takes the place of the language that it states: {", ".join(others[:5])}.'
        elif not overruled:
            yield "language has no effect, since its recordings state several."


def _overruled_languages(recordings: list[Recording]) -> set[str | None]:
    """In a set of several languages, the labels that name one are kept."""
    stated = {each.language for each in recordings}
    if len(stated) == 1:
        return stated
    return {label for label in stated if not label or not is_known(label)}


def _in_language(recordings: list[Recording], language: str) -> list[Recording]:
    overruled = _overruled_languages(recordings)
    return [replace(each, language=language) if each.language in overruled else each for each in recordings]


def _files_read(recordings: list[Recording], source: DataSource) -> tuple[str, ...]:
    """Lists come first."""
    starts = [resource_folder("sample") if name == SAMPLE else Path(name).absolute().parent for name in source.names]

    def short(file: Path | str) -> str:
        if isinstance(file, str):
            return file
        start = next((start for start in starts if file.absolute().is_relative_to(start)), None)
        return (file.absolute().relative_to(start) if start else file).as_posix()

    lists = (file for each in recordings for file in each.listed_in)
    audio = (each.audio for each in recordings if isinstance(each.audio, Path))
    return tuple(_without_shared_folders([short(file) for file in dict.fromkeys(chain(lists, audio))]))


def _short_name(name: str) -> str:
    path = PurePath(name)
    if name == SAMPLE:
        return "the built-in sample"
    return "/".join(path.parts[-2:]) if path.suffix else "/".join(path.parts[-1:])


def _columns_to_group_by(recordings: list[Recording], source: DataSource) -> tuple[str, ...]:
    values: dict[str, set[str]] = {}
    for recording in recordings:
        for column, label in recording.columns.items():
            values.setdefault(column, set()).add(label)
    asked = [plain(column) for column in source.group_by if plain(column) not in ("language", "speaker")]
    missing = [column for column in asked if column not in values]
    if missing:
        raise InputError(
            f'{", ".join(source.names)}: there is no column "{missing[0]}" to group by. {suggest(missing[0], values)}'
        )
    most = min(_MOST_GROUPS, len(recordings) // 2)
    with_few_labels = [column for column, labels in values.items() if 1 < len(labels) <= most]
    return tuple(dict.fromkeys([*asked, *with_few_labels]))


def _check_for_missed_cuts(recordings: list[Recording]) -> None:
    """Rows that share a file, and differ in their words and in two numbers, are most likely parts of that file."""
    first_row: dict[Path, Recording] = {}
    for each in recordings:
        if not isinstance(each.audio, Path) or each.offset_s or each.duration_s or each.channel is not None:
            continue
        first = first_row.setdefault(each.audio, each)
        differing = [name for name, label in each.columns.items() if label != first.columns.get(name, label)]
        numbers = [name for name in differing if re.fullmatch(r"[\d.,:]+", each.columns[name])]
        if each.reference != first.reference and len(numbers) > 1:
            raise InputError(
                f"{each.place}: {each.name} is listed again with other words, so the rows seem to be parts of it. If "
                f'{" and ".join(map(repr, numbers))} hold their times, call those "start" and "end", in seconds.'
            )


def _without_absolute_names(recordings: list[Recording]) -> list[Recording]:
    """The names go into reports, which should not show where on this machine the files lie."""
    names = _without_shared_folders([each.name for each in recordings])
    return [replace(each, name=name) for each, name in zip(recordings, names, strict=True)]


def _without_shared_folders(names: list[str]) -> list[str]:
    """Absolute ones keep only as many folders as tell them apart."""
    absolute = {name: name.split("/")[1:] for name in names if re.match(r"/|~/|[A-Za-z]:/", name)}
    distinct = set(map(tuple, absolute.values()))
    kept = 1  # the fewest last parts of the paths that tell them all apart
    while len({parts[-kept:] for parts in distinct}) < len(distinct):
        kept += 1
    return ["/".join(absolute[name][-kept:]) if name in absolute else name for name in names]


def _check_and_hash(name: str, recordings: list[Recording]) -> tuple[str, ...]:
    hashes = []
    problems = []
    file_hashes: dict[object, str] = {}
    for recording in track(recordings, f"Checking {name}", "file"):
        try:
            for _ in recording.blocks():
                pass
        except InputError as error:
            problems.append(str(error))
            continue
        if recording.audio not in file_hashes:
            file_hashes[recording.audio] = recording.hash_audio()
        part = [recording.offset_s, recording.duration_s]
        if recording.channel is not None:
            part.append(recording.channel)
        hashes.append(hash_json([file_hashes[recording.audio], *part]))
    if problems:
        more = [f"... and {len(problems) - _PROBLEMS_SHOWN} more."] if len(problems) > _PROBLEMS_SHOWN else []
        raise InputError("\n".join(problems[:_PROBLEMS_SHOWN] + more))
    return tuple(hashes)
