"""Takes a subset and a split from the rows of one list."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath

from stt_workflows.building.datasets.recording import Recording
from stt_workflows.building.datasets.source import DataSource
from stt_workflows.building.datasets.splits import are_same, matching, named_after, usual_split
from stt_workflows.errors import InputError, suggest


class NoSuchPartError(InputError):
    """The rows do not have the subset or the split."""


def selected(recordings: Iterable[Recording], source: DataSource, path: Path) -> Iterator[Recording]:
    """By a column, or by the audio's folder. Otherwise `path` itself must be that part, or the option means nothing."""
    for kind, value in (("subset", source.subset), ("split", source.split)):
        if value:
            recordings = _part(list(recordings), kind, value, path)
    yield from recordings


def is_that_part(path: Path, kind: str, value: str) -> bool:
    path = path.resolve()
    if kind == "subset":  # as in de/test/manifest.jsonl
        last_parts = path.parts[-3:] if path.is_file() else path.parts[-2:]
        return bool(matching(value, [path.stem, *last_parts]))
    own = path.name
    if path.is_file():
        own = path.stem if usual_split(path.stem) else path.parent.name
    return bool(named_after(value, [own]) or matching(value, [path.stem]))


def splits_among(recordings: Iterable[Recording]) -> set[str]:
    """The usual ones that their rows or their folders name."""
    labels = {label for each in recordings for label in _labels(each, "split")}
    return set(filter(None, map(usual_split, labels)))


def _part(listed: list[Recording], kind: str, value: str, path: Path) -> list[Recording]:
    labels = [_labels(each, kind) for each in listed]
    names = {name for own in labels for name in own}
    found = matching(value, names)
    if found:
        return [each for each, own in zip(listed, labels, strict=True) if any(are_same(found, name) for name in own)]
    if any(kind in each.columns for each in listed):
        raise NoSuchPartError(f'{path}: no row has the {kind} "{value}". {suggest(value, names)}')
    if is_that_part(path, kind, value):
        return listed
    raise NoSuchPartError(
        f'{path}: it has no {kind} "{value}", so that would choose nothing. Leave {kind} out, or give the folder that '
        f'holds the {kind}s, or add a column "{kind}".'
    )


def _labels(recording: Recording, kind: str) -> Sequence[str]:
    if kind in recording.columns:
        return [recording.columns[kind]]
    path = PurePosixPath(recording.name)
    is_relative = isinstance(recording.audio, Path) and not Path(recording.name).is_absolute()
    return path.parts[:-1] if is_relative else ()
