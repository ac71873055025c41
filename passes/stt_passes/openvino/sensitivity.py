"""Returns the layers that suffer most from 8 bits to floating point.

In speech encoders a few layers carry large outliers, and most of the damage comes from those few.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import openvino as ov
import openvino.opset13 as ops

from stt_workflows.plugin import Feeds, openvino_core, relative_difference, track

_SWITCHES = "quantiser_switches"
_PROBES = 3
_OUTLIER_RATIO = 2  # times the error for each weight of the layers that stay quantised
_RESHAPING = ("Reshape", "Transpose", "Squeeze", "Unsqueeze", "Pad")
_PASSIVE = (*_RESHAPING, "Convert", "Multiply")


def restore_sensitive_layers(model: Any, original: Any, feeds: Sequence[Feeds], share: float) -> list[str]:
    """Restore the layers that add most error for their size, up to `share` of the weights. Returns their names."""
    quantisers = _quantisers(model)
    shortest = sorted(feeds, key=lambda each: sum(array.size for array in each.values()))
    sensitivities = _sensitivities(model, shortest[len(feeds) // 4 :][:_PROBES])
    sizes = np.array([max(1, sum(map(_weight_count, _layers_behind(node)))) for node in quantisers])
    originals = {node.get_friendly_name(): node for node in original.get_ops()}
    left = share * sizes.sum()
    restored = []
    stays = np.ones(len(quantisers), bool)
    for index in np.argsort(-sensitivities / sizes, kind="stable"):
        is_outlier = (
            sensitivities[index] / sizes[index] > _OUTLIER_RATIO * sensitivities[stays].sum() / sizes[stays].sum()
        )
        if is_outlier and sizes[index] <= left:
            left = left - sizes[index]
            stays[index] = False
            restored += _restore(quantisers[index], originals)
    model.validate_nodes_and_infer_types()
    return restored


def _restore(quantiser: Any, originals: Mapping[str, Any]) -> list[str]:
    """The weights too: SmoothQuant has moved the outliers into them, and their biases were corrected for that."""
    layers = _layers_behind(quantiser)
    for layer in layers:
        readers = (port.get_node() for port in layer.output(0).get_target_inputs())
        biases = [node for node in readers if node.get_type_name() == "Add" and _is_constant(node.input_value(1))]
        for node in (layer, *biases):
            node.input(1).replace_source_output(originals[node.get_friendly_name()].input_value(1))
    exact = quantiser.input_value(0)
    if "nncf_smooth_quant" in exact.get_node().get_friendly_name():
        exact = exact.get_node().input_value(0)
    for port in quantiser.output(0).get_target_inputs():
        port.replace_source_output(exact)
    return sorted(layer.get_friendly_name() for layer in layers)


def _is_constant(value: Any) -> bool:
    node = value.get_node()
    if node.get_type_name() in _PASSIVE:
        return all(map(_is_constant, node.input_values()))
    return bool(node.get_type_name() == "Constant")


def _quantisers(model: Any) -> list[Any]:
    found = (node for node in model.get_ordered_ops() if node.get_type_name() == "FakeQuantize")
    return sorted(found, key=lambda node: node.get_friendly_name())


def _layers_behind(node: Any) -> list[Any]:
    """The layers with weights that read a quantised activation."""
    layers = []
    for port in node.output(0).get_target_inputs():
        reader = port.get_node()
        if reader.get_type_name() in ("MatMul", "Convolution", "GroupConvolution"):
            if _is_constant(reader.input_value(1)):
                layers.append(reader)
        elif reader.get_type_name() in _RESHAPING:
            layers += _layers_behind(reader)
    return layers


def _weight_count(layer: Any) -> int:
    return int(np.prod(layer.get_input_shape(1)))


def _sensitivities(model: Any, feeds: Sequence[Feeds]) -> Any:
    """The squared error of the outputs with each quantiser alone switched on. One compiled graph serves all."""
    trial = model.clone()
    quantisers = _quantisers(trial)
    switches = ops.parameter([len(quantisers)], ov.Type.f32)
    switches.output(0).get_tensor().set_names({_SWITCHES})
    for index, node in enumerate(quantisers):
        readers = node.output(0).get_target_inputs()
        exact = node.input_value(0)
        rounding = ops.multiply(ops.subtract(node, exact), ops.gather(switches, index, 0))
        blended = ops.add(exact, rounding).output(0)
        for reader in readers:
            reader.replace_source_output(blended)
    trial.add_parameters([switches])
    properties = {"LP_TRANSFORMS_MODE": "NO", "DYNAMIC_QUANTIZATION_GROUP_SIZE": 0}
    compiled = openvino_core().compile_model(trial, "CPU", properties)

    def outputs(each: Feeds, switched: Any) -> Any:
        return np.concatenate([part.ravel() for part in compiled(each | {_SWITCHES: switched}).values()])

    expected = [outputs(each, np.zeros(len(quantisers), np.float32)) for each in feeds]
    errors = [
        [relative_difference(exact, outputs(each, alone)) ** 2 for each, exact in zip(feeds, expected, strict=True)]
        for alone in track(np.eye(len(quantisers), dtype=np.float32), "Finding sensitive layers", "layer")
    ]
    return np.sum(errors, axis=1)
