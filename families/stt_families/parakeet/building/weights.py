"""A checkpoint's tensors, each read from its safetensors file when it is asked for."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from stt_workflows.plugin import InputError, Model, one_line

_REMEDY = "Give the config.json that was saved with these weights."


class Weights(Mapping[str, NDArray[np.float32]]):
    def __init__(self, model: Model) -> None:
        self._folder = model.folder
        self._files = dict[str, Path]()
        self._shapes = dict[str, list[int]]()
        for path in map(model.path, model.manifest.files):
            if path.suffix != ".safetensors":
                raise InputError(f"{path}: Parakeet is read from safetensors. Save it again with `save_pretrained`.")
            with _opened(path) as file:
                names = [name for name in list(file.keys()) if not name.endswith("num_batches_tracked")]
                self._files |= dict.fromkeys(names, path)
                self._shapes |= {name: file.get_slice(name).get_shape() for name in names}

    def require(self, shapes: Mapping[str, Sequence[int]]) -> None:
        """These tensors, and no more layers."""
        for name, shape in shapes.items():
            if name not in self:
                raise InputError(
                    f"{self._folder}: the checkpoint has no {name}, which config.json calls for. {_REMEDY}"
                )
            found = self._shapes[name]
            if found != list(shape):
                raise InputError(
                    f"{self._folder}: {name} has the shape {found}, and config.json calls for {list(shape)}. {_REMEDY}"
                )
        extra = [name for name in self if name not in shapes and name.startswith(("encoder.", "decoder."))]
        if extra:
            raise InputError(f"{self._folder}: the checkpoint has {extra[0]}, and config.json has not. {_REMEDY}")

    def __getitem__(self, name: str) -> NDArray[np.float32]:
        with _opened(self._files[name]) as file:  # each time, so that the file's pages do not stay in memory
            return np.array(file.get_tensor(name).float().numpy())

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
