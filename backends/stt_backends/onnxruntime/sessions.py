"""Compiled graphs: one that works on the host's arrays, and one that leaves chosen outputs on its GPU."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stt_workflows.plugin import Session, Tensor


class HostSession(Session):
    def __init__(self, session: Any) -> None:
        self._session = session
        self.output_names = [output.name for output in session.get_outputs()]

    def run(self, feeds: Mapping[str, Tensor], outputs: Sequence[str]) -> Sequence[Tensor]:
        return list(self._session.run(list(outputs), feeds))


class GpuTensor:
    """An output that stays on the device. It is fetched only if the host looks at it, and lives there once changed."""

    def __init__(self, value: Any) -> None:
        self.value = value
        self.shape = tuple(value.shape())
        self._fetched: NDArray[Any] | None = None

    def __getitem__(self, index: Any, /) -> Tensor:
        part: NDArray[Any] = self.__array__()[index]
        return part

    def __setitem__(self, index: Any, value: Any, /) -> None:
        self.__array__()[index] = value
        self.value = None

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if self._fetched is None:
            self._fetched = self.value.numpy()
        return np.asarray(self._fetched, dtype)


class BoundSession(HostSession):
    def __init__(self, session: Any, memory_kind: str, kept_on_device: Collection[str]) -> None:
        super().__init__(session)
        self._memory_kind = memory_kind
        self._kept = kept_on_device

    def run(self, feeds: Mapping[str, Tensor], outputs: Sequence[str]) -> Sequence[Tensor]:
        binding = self._session.io_binding()
        on_host = {}  # a binding does not keep its arrays alive
        for name, tensor in feeds.items():
            if isinstance(tensor, GpuTensor) and tensor.value is not None:
                binding.bind_ortvalue_input(name, tensor.value)
            else:
                on_host[name] = np.require(tensor, requirements="C")
                binding.bind_cpu_input(name, on_host[name])
        for name in outputs:
            binding.bind_output(name, self._memory_kind if name in self._kept else "cpu")
        binding.synchronize_inputs()
        self._session.run_with_iobinding(binding)
        binding.synchronize_outputs()
        values = zip(outputs, binding.get_outputs(), strict=True)
        return [GpuTensor(value) if name in self._kept else value.numpy().copy() for name, value in values]
