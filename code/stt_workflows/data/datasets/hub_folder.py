"""Which files of a downloaded Hub repository, or of a `save_to_disk` folder, make one subset's split."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from stt_workflows.data.datasets.splits import matching, usual_split
from stt_workflows.errors import InputError, one_line, suggest
from stt_workflows.files import read_text
from stt_workflows.model.checkpoint import read_config

_SHARD = re.compile(r"(.+)-\d{5}-of-\d{5}")
_DEFAULT = "default"


def declared_files(folder: Path, subset: str | None, split: str | None) -> list[Path] | None:
    """By the `configs` of the repository's card. None if it has none."""
    configs = {str(each.get("config_name", _DEFAULT)): each for each in _card_configs(folder)}
    if not configs:
        return None
    default = next((name for name, each in configs.items() if each.get("default")), _DEFAULT)
    config = configs[_chosen(folder, "subset", subset, list(configs), default)]
    base, listed = folder / str(config.get("data_dir") or ""), config.get("data_files")
    if not listed:
        return parquet_files(base, split) or None
    entries = listed if isinstance(listed, list) else [listed]
    patterns: dict[str, list[str]] = {}
    for entry in entries:
        name, paths = (entry.get("split"), entry.get("path")) if isinstance(entry, dict) else ("train", entry)
        patterns.setdefault(str(name), []).extend(map(str, paths if isinstance(paths, list) else [paths]))
    own = patterns[_chosen(folder, "split", split, list(patterns), "test")]
    if any(Path(pattern).is_absolute() or ".." in Path(pattern).parts for pattern in own):
        raise InputError(f"{folder / 'README.md'}, at data_files: a path leaves the folder. Correct it.")
    files = {path for pattern in own for path in base.glob(re.sub(r"\*\*$", "**/*", pattern)) if path.is_file()}
    if not files:
        raise InputError(
            f"{folder}: its README.md puts that split in {', '.join(own)}, which is not there. Download it."
        )
    return sorted(files)


def saved_files(folder: Path, split: str | None) -> list[Path] | None:
    """The Arrow files of a `save_to_disk` folder. None if it is not one."""
    if (folder / "dataset_dict.json").is_file():
        splits = list(map(str, read_config(folder / "dataset_dict.json").get("splits", ())))
        return saved_files(folder / _chosen(folder, "split", split, splits, "test"), None)
    if not (state := read_config(folder / "state.json", optional=True)).get("_data_files"):
        return None
    _chosen(folder, "split", split, [str(state.get("_split") or folder.name)], "")
    return [folder / Path(str(each.get("filename"))).name for each in state["_data_files"]]


def parquet_files(folder: Path, split: str | None) -> list[Path]:
    """Without a card, the names tell: as in de/test-00000-of-00002.parquet, test.clean/0000.parquet or dev.parquet."""
    by_split: dict[str, list[Path]] = {}
    subsets = set()
    for path in sorted(folder.rglob("*.parquet")):
        if not any(part.startswith(".") for part in path.relative_to(folder).parts):
            name, subset = _split_and_subset(path.relative_to(folder))
            by_split.setdefault(name, []).append(path)
            subsets.add(subset)
    if len(subsets) > 1 and "" not in by_split:
        _chosen(folder, "subset", None, sorted(each or _DEFAULT for each in subsets), "")
    if not by_split or (list(by_split) == [""] and not split):
        return by_split.get("", [])
    return by_split[_chosen(folder, "split", split, [name for name in by_split if name], "test")]


def _split_and_subset(path: Path) -> tuple[str, str]:
    folders = [part for part in path.parts[:-1] if part != "data"]
    for index, name in enumerate(folders):
        if usual_split(name):
            return name, "/".join(folders[:index])
    shard = _SHARD.match(path.stem)
    return shard[1] if shard else usual_split(path.stem) or "", "/".join(folders)


def _chosen(folder: Path, kind: str, asked: str | None, names: Sequence[str], default: str) -> str:
    if asked and (found := matching(asked, names)):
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
        metadata = yaml.safe_load(header[1]) if header else None
    except yaml.YAMLError as error:
        raise InputError(f"{card}: its header cannot be read ({one_line(error)}). Download it again.") from None
    configs = metadata.get("configs") if isinstance(metadata, dict) else None
    return [each for each in configs if isinstance(each, dict)] if isinstance(configs, list) else []
