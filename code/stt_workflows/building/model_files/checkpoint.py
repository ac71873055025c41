"""The files of a checkpoint in transformers' format, from a folder or the Hugging Face Hub."""

import contextlib
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stt_workflows.building.model_files.hub import download_file, download_matching, size_on_hub
from stt_workflows.errors import InputError, WorkError
from stt_workflows.files import hash_files, read_text
from stt_workflows.loading.installed import families

ADAPTER_CONFIG = "adapter_config.json"
LICENCE_FILES = ["LICEN[CS]E*", "NOTICE*"]
_DESCRIPTION = ["*.json", "merges.txt", "README.md", *LICENCE_FILES]
_WEIGHTS = (["model.safetensors", "model-*.safetensors"], ["pytorch_model.bin", "pytorch_model-*.bin"])


@dataclass(frozen=True)
class Checkpoint:
    name: str
    folder: Path
    revision: str | None = None
    """The commit on the Hub; None for a local folder."""
    subfolder: str = ""
    """Where `folder` lies in its repository on the Hub."""

    @classmethod
    def find(cls, name: str, revision: str | None = None, subfolder: str = "") -> "Checkpoint":
        """Everything but the weights, so that an unusable model is refused before the long download."""
        if Path(name).is_dir():
            found = cls(Path(name).resolve().name, (Path(name) / subfolder).resolve())
        elif Path(name).is_absolute() or Path(name).exists():
            raise InputError(f"{name}: there is no such folder. Give the folder that holds config.json.")
        else:
            root = download_matching(name, revision, _DESCRIPTION, subfolder)
            found = cls(name, root / subfolder, root.name, subfolder)
        if not (found.folder / "config.json").is_file() and not found.is_adapter:
            where = f" in {subfolder}" if subfolder else ""
            raise InputError(f"{name}: it has no config.json{where}. Give a model saved with `save_pretrained`.")
        return found

    @property
    def is_adapter(self) -> bool:
        return (self.folder / ADAPTER_CONFIG).is_file()

    def files_of(self, kinds: Sequence[list[str]]) -> list[Path]:
        """Those of the first kind that there is, downloaded if need be. A kind is a name, then its shards' pattern."""
        if not self.revision:
            return next(filter(None, map(self._matching, kinds)), [])
        for index, (name, *_) in enumerate(kinds):
            try:
                files = self._cached(name) or self._downloaded(name, self.revision)
            except WorkError:  # offline, the cache may hold a later kind
                for later_name, *_ in kinds[index + 1 :]:
                    files = self._cached(later_name)
                    if files:
                        return files
                raise
            if files:
                return files
        return []

    def _cached(self, name: str) -> list[Path]:
        """As transformers chooses: the whole file, or else every shard."""
        choices = ([self.folder / name], self._shards(name))
        return next((files for files in choices if all(path.is_file() for path in files)), [])

    def _downloaded(self, name: str, commit: str) -> list[Path]:
        if not download_file(self.name, commit, name, self.subfolder):
            for shard in self._shards(name):
                if not download_file(self.name, commit, shard.name, self.subfolder):
                    raise InputError(
                        f"{self.name}: it lacks {shard.name}, which its index names. Name another revision."
                    )
        return self._cached(name)

    def _shards(self, name: str) -> list[Path]:
        index = read_config(self.folder / f"{name}.index.json", optional=True).get("weight_map")
        named = index.values() if isinstance(index, dict) else ()
        return sorted({self.folder / Path(str(each)).name for each in named})

    def description_files(self) -> list[Path]:
        return self._matching(["*.json", "merges.txt"])

    def weight_files(self) -> list[Path]:
        files = self.files_of(_WEIGHTS)
        if files:
            return files
        raise self._without_weights()

    def bytes_to_download(self) -> int:
        """Of its weights. It is 0 where they are here already, or the Hub does not tell."""
        if not self.revision or any(self._cached(name) for name, _ in _WEIGHTS):
            return 0
        for name, _ in _WEIGHTS:
            files = [path.name for path in self._shards(name)] or [name]
            size = sum(size_on_hub(self.name, self.revision, file, self.subfolder) for file in files)
            if size:
                return size
        return 0

    def check_for_weights(self) -> None:
        """Without downloading them. Offline, those of a model on the Hub may be missing from the cache alone."""
        if not self.revision:
            self.weight_files()
            return
        from huggingface_hub import list_repo_files

        with contextlib.suppress(OSError):
            listed = [Path(name) for name in list_repo_files(self.name, revision=self.revision)]
            here = [path for path in listed if path.parent == Path(self.subfolder)]
            patterns = [pattern for kind in _WEIGHTS for pattern in kind]
            if not any(path.match(pattern) for path in here for pattern in patterns):
                raise self._without_weights()

    def _without_weights(self) -> InputError:
        lack = "it has no model.safetensors or pytorch_model.bin"
        if self.revision:
            return InputError(f"{self.name}, at revision {self.revision}: {lack}. Name another model or revision.")
        return InputError(f"{self.folder}: {lack}. Add the weights.")

    def weight_sizes(self) -> dict[str, int]:
        return {path.name: path.stat().st_size for path in self.weight_files()}

    def hashes(self) -> dict[str, str]:
        return hash_files(self.folder, [*self.description_files(), *self.weight_files()])

    def licence(self) -> str | None:
        card = self.folder / "README.md"
        stated = card.is_file() and re.search(r"^license: *(\S+)", card.read_text("utf-8", "replace"), re.M)
        return stated[1] if stated else None

    def _matching(self, patterns: list[str]) -> list[Path]:
        return sorted(path for pattern in patterns for path in self.folder.glob(pattern))


def licence_files(folder: Path) -> list[Path]:
    return sorted(path for pattern in LICENCE_FILES for path in folder.glob(pattern) if path.is_file())


def family_of_checkpoint(folder: Path, name: str) -> str:
    supported = {kind: family for family, each in reversed(families().items()) for kind in each.model_types}
    kind = str(read_config(folder / "config.json").get("model_type"))
    if kind not in supported:
        raise InputError(
            f'{name}: its config.json has the model_type "{kind}", which is not supported. '
            f"Give a model of one of these types: {', '.join(supported)}."
        )
    return supported[kind]


def read_config(path: Path, optional: bool = False) -> dict[str, Any]:
    if optional and not path.is_file():
        return {}
    try:
        content = json.loads(read_text(path, limit_mib=64))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: {error.msg}. Copy the file again.") from None
    except RecursionError:
        content = None
    if not isinstance(content, dict):
        raise InputError(f"{path}: it should hold a JSON object. Copy the file again.")
    return content
