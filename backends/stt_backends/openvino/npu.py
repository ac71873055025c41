"""Sessions on Intel's NPU, whose plug-in copies at every call each input that is not memory of its own.

So every tensor here comes from an infer request. Caches are in f16, in which the NPU computes anyway.
"""

import weakref
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import openvino as ov
from numpy.typing import NDArray

from stt_workflows.plugin import Session, Tensor


def with_f16_caches(model: Any, prefixes: tuple[str, ...]) -> Any:
    steps = ov.preprocess.PrePostProcessor(model)
    for ports, port_steps in ((model.inputs, steps.input), (model.outputs, steps.output)):
        for index, port in enumerate(ports):
            if any(name.startswith(prefixes) for name in port.names):
                port_steps(index).tensor().set_element_type(ov.Type.f16)
    return steps.build()


class NpuTensor:
    """Memory that the NPU reads in place. The host sees it too, so a slice of it is a plain view."""

    def __init__(self, memory: Any) -> None:
        self.memory = memory
        self._view = memory.data
        self.shape: tuple[int, ...] = self._view.shape

    def __getitem__(self, index: Any, /) -> Tensor:
        part: NDArray[Any] = self._view[index]
        return part

    def __setitem__(self, index: Any, value: Any, /) -> None:
        self._view[index] = value

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self._view, dtype) if copy else np.asarray(self._view, dtype)


class _MirroredTensor(NpuTensor):
    """An input's memory, which the plug-in makes write-combined: quick for the host to write, and very slow to read.

    Beams read a cache whenever they fork, so the host keeps a copy of what it has written.
    """

    def __init__(self, memory: Any) -> None:
        super().__init__(memory)
        self._write_only = self._view
        self._view = np.empty_like(self._write_only)

    def __setitem__(self, index: Any, value: Any, /) -> None:
        self._view[index] = value
        self._write_only[index] = self._view[index]


class NpuSession(Session):
    def __init__(self, compiled: Any, cache_prefixes: tuple[str, ...]) -> None:
        self._compiled = compiled
        self._request = compiled.create_infer_request()
        self._cache_prefixes = cache_prefixes
        self._inputs = {name: index for index, port in enumerate(compiled.inputs) for name in port.names}
        self._outputs = {name: index for index, port in enumerate(compiled.outputs) for name in port.names}
        self.output_names = [port.any_name for port in compiled.outputs]
        self._own: dict[str, NpuTensor] = {}  # for the inputs that come from the host
        self._bound: dict[str, Any] = {}

    def run(self, feeds: Mapping[str, Tensor], outputs: Sequence[str]) -> Sequence[Tensor]:
        for name, tensor in feeds.items():
            memory = (tensor if isinstance(tensor, NpuTensor) else self._copied(name, tensor)).memory
            if self._bound.get(name) is not memory:
                self._request.set_input_tensor(self._inputs[name], memory)
                self._bound[name] = memory
        # The base class's method, since the Python wrapper's adds work for every output on every call.
        ov._pyopenvino.InferRequest.infer(self._request, {}, True, False)
        results = ((name, self._request.get_output_tensor(self._outputs[name])) for name in outputs)
        return [NpuTensor(each) if name.startswith(self._cache_prefixes) else each.data for name, each in results]

    def new_caches(self, shape: tuple[int, ...]) -> list[Any]:
        """Fresh memory, one for each of its cache inputs that has this shape."""
        caches = (index for name, index in self._inputs.items() if name.startswith(self._cache_prefixes))
        fitting = sorted({index for index in caches if tuple(self._compiled.input(index).shape) == shape})
        return list(map(self._compiled.create_infer_request().get_input_tensor, fitting)) if fitting else []

    def _copied(self, name: str, array: Tensor) -> NpuTensor:
        if name not in self._own:
            # Once another's memory has been bound, the request no longer has its own for that input.
            request = self._compiled.create_infer_request() if name in self._bound else self._request
            self._own[name] = NpuTensor(request.get_input_tensor(self._inputs[name]))
        if array.shape != self._own[name].shape:  # the copy would broadcast it
            raise ValueError(f'"{name}" has the shape {list(array.shape)}, not {list(self._own[name].shape)}')
        self._own[name][...] = array
        return self._own[name]


class CachePool:
    """Hands out the NPU's memory, and takes it back when its tensor is dropped, since allocating it is slow."""

    def __init__(self) -> None:
        self._free: dict[tuple[int, ...], list[Any]] = defaultdict(list)

    def zeros(self, shape: tuple[int, ...], sessions: Iterable[Session]) -> NpuTensor | None:
        """None if no session takes a cache of that shape."""
        free = self._free[shape]
        for session in sessions:
            if not free and isinstance(session, NpuSession):
                free += session.new_caches(shape)
        if not free:
            return None
        tensor = _MirroredTensor(free.pop())
        tensor[...] = 0
        weakref.finalize(tensor, free.append, tensor.memory)
        return tensor
