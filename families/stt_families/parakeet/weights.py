"""A checkpoint's tensors, each read from its safetensors file when it is asked for."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from stt_workflows.plugin import InputError, Model, one_line


class Weights(Mapping[str, NDArray[np.float32]]):
    def __init__(self, model: Model) -> None:
        self._folder, self._files = model.folder, dict[str, Path]()
        for path in map(model.path, model.manifest.files):
            if path.suffix != ".safetensors":
                raise InputError(f"{path}: Parakeet is read from safetensors. Save it again with `save_pretrained`.")
            with _opened(path) as file:
                self._files |= dict.fromkeys(file.keys(), path)

    def __getitem__(self, name: str) -> NDArray[np.float32]:
        if name not in self._files:
            raise InputError(f"{self._folder}: the checkpoint has no {name}, which its config.json calls for.")
        with _opened(self._files[name]) as file:  # each time, so that the file's pages do not stay in memory
            return np.array(file.get_tensor(name).float().numpy())

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default

    def __contains__(self, name: object) -> bool:
        return name in self._files

    def __iter__(self) -> Iterator[str]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)


def _opened(path: Path) -> Any:
    try:
        return safe_open(path, "pt")  # NumPy has no bfloat16
    except SafetensorError as error:
        raise InputError(f"{path}: it cannot be read ({one_line(error)}). Copy or download it again.") from None
