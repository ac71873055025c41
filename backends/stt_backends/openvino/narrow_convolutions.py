"""With AMX, OpenVINO 2026.4 gives wrong sums for many INT8 convolutions that have few channels in a group.

Those cost little, so every CPU computes them in floating point.
"""

from typing import Any

import numpy as np
import openvino.opset13 as ops

from stt_backends.openvino.int8_layers import quantised_layers, replace_weights, weights_of

_CHANNELS_AT_RISK = range(2, 32)
_CHANNEL_AXES = {"Convolution": 1, "GroupConvolution": 2}  # of the weights


def keep_in_float(model: Any) -> None:
    for layer in quantised_layers(model):
        axis = _CHANNEL_AXES.get(layer.get_type_name())
        if axis and layer.get_input_shape(1)[axis] in _CHANNELS_AT_RISK:
            integers, scale = weights_of(layer)
            replace_weights(layer, ops.constant(integers * scale.astype(np.float32)))
