"""Returns the activations that suffer most from 8 bits to floating point.

In speech encoders a few layers carry large outliers, and most of the damage comes from those few.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import openvino as ov
import openvino.opset13 as ops

from stt_workflows.evaluation.agreement import relative_difference
from stt_workflows.progress import track
from stt_workflows.runtime.backends.openvino import OpenVINOSession, core
from stt_workflows.runtime.family import Feeds

_SWITCHES = "quantiser_switches"
_PROBES = 3


def spare_sensitive_layers(model: Any, feeds: Sequence[Feeds], share: float) -> list[str]:
    """Remove the quantisers that do most harm for their work, up to `share` of it. Returns their layers' names."""
    quantisers = _quantisers(model)
    shortest = sorted(feeds, key=lambda each: sum(array.size for array in each.values()))
    harms = _harms(model, shortest[len(feeds) // 4 :][:_PROBES])
    works = [max(1, _weights_behind(node)) for node in quantisers]
    left, spared = share * sum(works), []
    for index in np.argsort(-harms / works, kind="stable"):
        if works[index] <= left and harms[index] > harms.mean() / 2:
            left -= works[index]
            node = quantisers[index]
            spared.append(min(port.get_node().get_friendly_name() for port in node.output(0).get_target_inputs()))
            node.output(0).replace(node.input_value(0))
    return spared


def _quantisers(model: Any) -> list[Any]:
    found = (node for node in model.get_ordered_ops() if node.get_type_name() == "FakeQuantize")
    return sorted(found, key=lambda node: node.get_friendly_name())


def _weights_behind(node: Any) -> int:
    """The size of the weights that a quantised activation is multiplied with."""
    total = 0
    for port in node.output(0).get_target_inputs():
        reader = port.get_node()
        if reader.get_type_name() in ("MatMul", "Convolution", "GroupConvolution"):
            shape = reader.get_input_partial_shape(1)
            total += int(np.prod(shape.to_shape())) if shape.is_static else 0
        elif reader.get_type_name() in ("Reshape", "Transpose"):
            total += _weights_behind(reader)
    return total


def _harms(model: Any, feeds: Sequence[Feeds]) -> Any:
    """The squared error of the outputs with each quantiser alone switched on. One compiled graph serves all."""
    trial = model.clone()
    quantisers = _quantisers(trial)
    switches = ops.parameter([len(quantisers)], ov.Type.f32)
    switches.output(0).get_tensor().set_names({_SWITCHES})
    for index, node in enumerate(quantisers):
        readers, exact = node.output(0).get_target_inputs(), node.input_value(0)
        rounding = ops.multiply(ops.subtract(node, exact), ops.gather(switches, index, 0))
        blended = ops.add(exact, rounding).output(0)
        for reader in readers:
            reader.replace_source_output(blended)
    trial.add_parameters([switches])
    properties = {"LP_TRANSFORMS_MODE": "NO", "DYNAMIC_QUANTIZATION_GROUP_SIZE": 0}
    session = OpenVINOSession(core().compile_model(trial, "CPU", properties))

    def outputs(each: Feeds, switched: Any) -> Any:
        return np.concatenate(
            [part.ravel() for part in session.run(each | {_SWITCHES: switched}, session.output_names)]
        )

    expected = [outputs(each, np.zeros(len(quantisers), np.float32)) for each in feeds]
    return np.array(
        [
            sum(
                relative_difference(exact, outputs(each, alone)) ** 2
                for each, exact in zip(feeds, expected, strict=True)
            )
            for alone in track(np.eye(len(quantisers), dtype=np.float32), "Finding sensitive layers", "layer")
        ]
    )
