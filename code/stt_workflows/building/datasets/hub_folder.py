"""Which files of a downloaded Hub repository, or of a `save_to_disk` folder, make one subset's split."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stt_workflows.building.datasets.splits import matching, named_after, usual_split
from stt_workflows.building.model_files.checkpoint import read_config
from stt_workflows.errors import InputError, one_line, suggest
from stt_workflows.files import read_text

_SHARD = re.compile(r"(.+)-\d{5}-of-\d{5}")
_DEFAULT = "default"


@dataclass(frozen=True)
class Chosen:
    files: list[Path]
    are_the_split: bool
    """False where their names say nothing of splits, so that their rows have to."""


def declared_files(folder: Path, subset: str | None, split: str | None) -> list[Path] | Path | None:
    """By the `configs` of the repository's card, or the folder where they name only that. None if it has none."""
    configs = {str(each.get("config_name", _DEFAULT)): each for each in _card_configs(folder)}
    if not configs:
        return None
    marked = [name for name, each in configs.items() if str(each.get("default")).lower() == "true"]
    default = marked[0] if marked else _DEFAULT
    config = configs[chosen_part(folder, "subset", subset, list(configs), default)]
    base = str(config.get("data_dir") or "")
    patterns = _patterns_by_split(config.get("data_files"))
    own = patterns[chosen_part(folder, "split", split, list(patterns), "test")] if patterns else []
    if any(Path(pattern).is_absolute() or ".." in Path(pattern).parts for pattern in (base, *own)):
        raise InputError(f"{folder / 'README.md'}, at configs: a path leaves the folder. Correct it.")
    if not own and (folder / base).is_dir():
        return folder / base
    found = (path for each in own for path in (folder / base).glob(re.sub(r"\*\*(?!/)", "**/*", each)))
    files = sorted({path for path in found if path.is_file() and not _is_hidden(path.relative_to(folder))})
    if not files:
        raise InputError(f"{folder}: its README.md names {', '.join(own) or base}, which is not there. Download it.")
    return files


def saved_files(folder: Path, split: str | None) -> Chosen | None:
    """The Arrow files of a `save_to_disk` folder. None if it is not one."""
    if (folder / "dataset_dict.json").is_file():
        splits = list(map(str, read_config(folder / "dataset_dict.json").get("splits", ())))
        chosen = saved_files(folder / chosen_part(folder, "split", split, splits, "test"), None)
        return chosen and Chosen(chosen.files, True)
    if not any(folder.glob("*.arrow")) or not (folder / "state.json").is_file():
        return None
    state = read_config(folder / "state.json")
    files = [folder / Path(str(each.get("filename"))).name for each in state.get("_data_files", ())]
    return Chosen(files, bool(split and matching(split, [str(state.get("_split"))])))


def parquet_files(folder: Path, split: str | None) -> Chosen | None:
    """Without a card, the names tell: as in de/test-00000-of-00002.parquet, test.clean/0000.parquet or dev.parquet."""
    by_split: dict[str, dict[str, list[Path]]] = {}
    for path in sorted(folder.rglob("*.parquet")):
        relative = path.relative_to(folder)
        if not _is_hidden(relative):
            name, subset = _split_and_subset(relative)
            by_split.setdefault(name, {}).setdefault(subset, []).append(path)
    names = [name for name in by_split if name]
    if not names:
        if not by_split:
            return None
        return Chosen([path for own in by_split[""].values() for path in own], False)
    subsets = {subset or _DEFAULT for name in names for subset in by_split[name]}
    chosen_part(folder, "subset", None, sorted(subsets), "")
    name = named_after(split or "test", names) or chosen_part(folder, "split", split, names, "test")
    return Chosen([path for own in by_split[name].values() for path in own], True)


def _split_and_subset(path: Path) -> tuple[str, str]:
    folders = [part for part in path.parts[:-1] if part != "data"]
    for index, name in enumerate(folders):
        if usual_split(name):
            return name, "/".join(folders[:index])
    shard = _SHARD.match(path.stem)
    name = re.sub(r"[-_.]?\d+$", "", path.stem)
    subset = "/".join(folders)
    if shard:
        return shard[1], subset
    if usual_split(name):
        return name, subset
    return "", subset


def _patterns_by_split(listed: Any) -> dict[str, list[str]]:
    if isinstance(listed, dict) and "path" not in listed:
        listed = [{"split": name, "path": paths} for name, paths in listed.items()]
    patterns: dict[str, list[str]] = {}
    if not isinstance(listed, list):
        listed = [listed] if listed else []
    for entry in listed:
        name, paths = (entry.get("split"), entry.get("path")) if isinstance(entry, dict) else ("train", entry)
        patterns.setdefault(str(name), []).extend(map(str, paths if isinstance(paths, list) else [paths]))
    return patterns


def _is_hidden(path: Path) -> bool:
    return any(part.startswith(".") for part in path.parts)


def chosen_part(folder: Path | str, kind: str, asked: str | None, names: Sequence[str], default: str) -> str:
    found = matching(asked, names) if asked else None
    if found:
        return found
    if asked:
        raise InputError(f'{folder}: it has no {kind} "{asked}". {suggest(asked, names)}')
    if len(names) == 1 or default in names:
        return names[0] if len(names) == 1 else default
    raise InputError(f"{folder}: it has several {kind}s. Set {kind}, as with --{kind}. {suggest('', names)}")


def _card_configs(folder: Path) -> list[Mapping[str, Any]]:
    import yaml

    card = folder / "README.md"
    header = card.is_file() and re.match(r"\s*---\n(.*?)\n---", read_text(card, limit_mib=16), re.DOTALL)
    try:
        # All as text, or Norwegian's "no" would be False.
        metadata = yaml.load(header[1], yaml.BaseLoader) if header and "configs:" in header[1] else None
    except yaml.YAMLError as error:
        raise InputError(f"{card}: its header cannot be read ({one_line(error)}). Download it again.") from None
    configs = metadata.get("configs") if isinstance(metadata, dict) else None
    return [each for each in configs if isinstance(each, dict)] if isinstance(configs, list) else []
