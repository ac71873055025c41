"""A model: a folder, and the manifest that describes it."""

import functools
import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic

from pydantic import ValidationError

from stt_workflows.errors import InputError
from stt_workflows.files import MIB, hash_json, read_text, write_text
from stt_workflows.model.family_traits import FamilyTraits, Settings
from stt_workflows.model.manifest import Graph, Manifest
from stt_workflows.records import Record, first_problem
from stt_workflows.registry import load_plug_in

MANIFEST_FILE = "model.json"
ASSETS = "assets"
REMEDY = "Copy the whole model folder again, or run its workflow again."
_SEALED = ("family", "format", "traits", "graphs", "settings")


def _seal_of(content: dict[str, Any]) -> str:
    """Of the values as they are written, so that a later release's new defaults change nothing."""
    return hash_json([content.get(key) for key in _SEALED])


@dataclass(frozen=True)
class Model(Generic[Settings]):
    folder: Path
    manifest: Manifest

    @classmethod
    def open(cls, folder: Path) -> "Model[Settings]":
        path = folder / MANIFEST_FILE
        if not path.is_file():
            inner = folder / "model"
            hint = f"Did you mean {inner}?" if inner.is_dir() else "Give the model/ folder that `run` wrote."
            raise InputError(f"{folder}: not a model folder, since it has no {MANIFEST_FILE}. {hint}")
        try:
            content = json.loads(read_text(path, limit_mib=16))
            if isinstance(content, dict) and content.get("format_version", 1) != 1:
                version = str(content["format_version"])[:20]
                raise InputError(f"{path}: format_version {version} needs a newer stt-workflows.")
            manifest = Manifest.model_validate(content)
        except json.JSONDecodeError as error:
            raise InputError(f"{path}, line {error.lineno}: {error.msg}. {REMEDY}") from None
        except ValidationError as error:
            raise InputError(f"{path}, {first_problem(error)}. {REMEDY}") from None
        except InputError:
            raise
        except (RecursionError, ValueError):
            raise InputError(f"{path}: damaged, with endless nesting or digits. {REMEDY}") from None
        if manifest.hashes and manifest.seal not in (None, _seal_of(content)):
            raise InputError(f"{path}: damaged, since one of {', '.join(_SEALED)} is not what was packaged. {REMEDY}")
        return cls(folder, manifest)

    @property
    def family(self) -> FamilyTraits[Settings]:
        """It is the whole `Family`. Typed code gets that with `Family.of(model)`."""
        family: FamilyTraits[Settings] = load_plug_in("families", self.manifest.family)()
        return family

    @functools.cached_property
    def settings(self) -> Settings:
        try:
            return self.family.settings.model_validate(self.manifest.settings)
        except ValidationError as error:
            raise InputError(f"{self.folder / MANIFEST_FILE}, {first_problem(error, 'settings')}. {REMEDY}") from None

    @property
    def tolerance(self) -> float:
        """How far rounding may move its outputs: with 8 or 16 bits, another order of operations flips many."""
        return 0.1 if "quantized" in self.manifest.traits else 1e-3

    def save_manifest(self) -> None:
        seal = _seal_of(json.loads(self.manifest.model_dump_json())) if self.manifest.hashes else None
        write_text(self.folder / MANIFEST_FILE, self.changed(seal=seal).manifest.model_dump_json(indent=1) + "\n")

    def changed(self, **fields: Any) -> "Model[Settings]":
        """With these fields of the manifest replaced. `settings` is the family's record, or its JSON values."""
        settings = fields.get("settings")
        if isinstance(settings, Record):
            fields["settings"] = settings.model_dump(mode="json")
        return Model(self.folder, self.manifest.model_copy(update=fields))

    def graphs(self, role: str) -> list[Graph]:
        return [graph for graph in self.manifest.graphs if graph.role == role]

    def path(self, name: str) -> Path:
        """One of the model's files, checked to be there and whole."""
        path = self.folder / name
        if not os.path.isfile(path):  # noqa: PTH113  (Path's raises for a name that is too long)
            raise InputError(f"{path}: this file of the model is missing. {REMEDY}")
        expected = self.manifest.files.get(name)
        if expected is not None and path.stat().st_size != expected:
            found = path.stat().st_size
            raise InputError(f"{path}: damaged, with {found} bytes in place of {expected}. {REMEDY}")
        return path

    def asset(self, name: str) -> Path:
        """A file that is not a graph, such as the tokenizer. Passes hand these on untouched."""
        return self.path(f"{ASSETS}/{name}")

    def graph_files(self) -> list[str]:
        return sorted({*(name for graph in self.manifest.graphs for name in graph.files), *self.manifest.companions})

    def size_mib(self) -> float:
        """Of the graphs and weights. A checkpoint has no graphs, and lists its weights under `files`."""
        names = self.graph_files() or self.manifest.files
        return sum(self.path(name).stat().st_size for name in names) / MIB

    def copy_to(self, folder: Path) -> "Model[Settings]":
        """Its graphs and assets."""
        self.copy_assets(folder)
        self.copy_graphs(folder)
        return Model(folder, self.manifest)

    def copy_assets(self, target: Path) -> None:
        if (self.folder / ASSETS).is_dir():
            shutil.copytree(self.folder / ASSETS, target / ASSETS, dirs_exist_ok=True)

    def copy_graphs(self, target: Path) -> None:
        for name in self.graph_files():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(self.path(name), target / name)
