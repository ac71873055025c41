"""Makes graphs with INT8 activations right, and quick, on x86 CPUs without VNNI.

Such a CPU adds neighbouring u8 x s8 products in 16 bits, which saturates when both weights are large. A
package's weights use all 8 bits, for the NPU and newer CPUs, and is adapted here when it is loaded.
"""

from typing import Any

import numpy as np
import openvino as ov
import openvino.opset13 as ops

from stt_backends.openvino.int8_layers import quantised_layers, replace_weights, weights_of

_PROBE_WIDTH = 64
_SAFE_PAIR = 128  # times 255, it still fits 16 bits


def sums_saturate(core: Any) -> bool:
    """Tried out, not read from the CPU's flags, so that it also holds when oneDNN's instruction set is capped."""
    source = ops.parameter([1, _PROBE_WIDTH, 4, 4], ov.Type.f32)
    low, high = (ops.constant(np.float32(bound)) for bound in (0, 255))
    weights = ops.convert(ops.constant(np.full((_PROBE_WIDTH, _PROBE_WIDTH, 1, 1), 127, np.int8)), "f32")
    scaled = ops.multiply(weights, ops.constant(np.full((_PROBE_WIDTH, 1, 1, 1), 0.5, np.float32)))
    layer = ops.convolution(
        ops.fake_quantize(source, low, high, low, high, 256), scaled, [1, 1], [0, 0], [0, 0], [1, 1]
    )
    compiled = core.compile_model(ov.Model([layer], [source]), "CPU", {"INFERENCE_NUM_THREADS": 1})
    found = compiled(np.full(source.shape, 255, np.float32))[0]
    return not np.allclose(found, 255 * 127 * 0.5 * _PROBE_WIDTH, rtol=1e-3)


def adapt(model: Any) -> None:
    for layer in quantised_layers(model):
        integers, scale = weights_of(layer)
        is_linear = _is_plain_linear(layer, integers)
        shrink = _least_shrinking(integers) if is_linear else np.float32(2)
        integers = np.rint(integers / shrink).astype(np.int8)
        scale = scale.astype(np.float32) * shrink
        if is_linear:
            _replace_with_convolution(layer, integers, scale)
        else:
            replace_weights(layer, _dequantised(integers, scale))
    model.validate_nodes_and_infer_types()


def _least_shrinking(integers: Any) -> Any:
    """For each row of [outputs, inputs], the divisor that keeps every pair of neighbours from saturating."""
    pair_sums = np.abs(integers[:, 0::2].astype(np.int16) + integers[:, 1::2]).max(axis=1, keepdims=True)
    return np.where(pair_sums > _SAFE_PAIR, pair_sums / np.float32(_SAFE_PAIR - 1), 1).astype(np.float32)


def _is_plain_linear(layer: Any, weights: Any) -> bool:
    if layer.get_type_name() != "MatMul" or weights.ndim != 2 or len(layer.get_input_partial_shape(0)) != 3:
        return False
    return weights.shape[1] % 2 == 0 and bool(layer.get_attributes() == {"transpose_a": False, "transpose_b": True})


def _dequantised(integers: Any, scale: Any) -> Any:
    return ops.multiply(ops.convert(ops.constant(integers), "f32"), ops.constant(scale))


def _replace_with_convolution(layer: Any, integers: Any, scale: Any) -> None:
    """With AVX2, OpenVINO's INT8 matrix product is no faster than float, and its 1x1 convolution is."""
    swap = ops.constant(np.array([0, 2, 1]))
    weights = _dequantised(integers[..., None], scale.reshape(-1, 1, 1))
    x = ops.convolution(ops.transpose(layer.input_value(0), swap), weights, [1], [0], [0], [1]).output(0)
    # What follows by channel moves inside the transposes. There it is fused, and two convolutions meet directly.
    readers = layer.output(0).get_target_inputs()
    while len(readers) == 1:
        node = next(iter(readers)).get_node()
        if not _acts_by_channel(node):
            break
        node.input(0).replace_source_output(x)
        for port in node.inputs()[1:]:
            values = port.get_source_output().get_node().get_data()
            port.replace_source_output(ops.constant(values.reshape(1, -1, 1)).output(0))
        node.validate_and_infer_types()
        x = node.output(0)
        readers = node.output(0).get_target_inputs()
    result = ops.transpose(x, swap).output(0)
    for reader in readers:
        reader.replace_source_output(result)


def _acts_by_channel(node: Any) -> bool:
    others = [value.get_node() for value in node.input_values()[1:]]
    if node.get_type_name() not in ("Add", "Multiply", "Gelu", "FakeQuantize"):
        return False
    for other in others:
        is_constant = other.get_type_name() == "Constant"
        has_one_value_a_channel = is_constant and all(size == 1 for size in other.get_data().shape[:-1])
        if not has_one_value_a_channel:
            return False
    readers = [port.get_node() for port in node.output(0).get_target_inputs()]
    return all(reader.get_type_name() != "Result" for reader in readers)
