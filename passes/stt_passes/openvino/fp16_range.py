"""Finds the largest value that any node computes while the model works on typical input."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import openvino as ov
import openvino.opset13 as ops

from stt_passes.fp16 import PEAKS, Peak, watch_sample
from stt_workflows.plugin import Graph, Model, PassContext, read_openvino

# Only these can give a larger value than they were given.
_WATCHED = "Parameter Add Subtract Multiply Divide Power MatMul Convolution GroupConvolution ReduceSum".split()
_NORMALISATION = "MVN"


def largest_activation(model: Model, context: PassContext) -> Peak:
    peaks, _ = watch_sample(model, context, functools.partial(_with_peaks, model))
    return max(peaks, key=lambda each: each.largest_value)


def _with_peaks(model: Model, graph: Graph) -> tuple[Any, Sequence[str], Sequence[Peak]]:
    read = read_openvino(model, graph)
    varying = set[str]()
    values = []
    peaks = []
    for node in read.get_ordered_ops():
        kind = node.get_type_name()
        sources = (port.get_node().get_name() for port in node.input_values())
        if kind == "Parameter" or varying.intersection(sources):
            varying.add(node.get_name())
            if kind in (*_WATCHED, _NORMALISATION) and node.get_output_element_type(0).is_real():
                values.append(_deviations(node) if kind == _NORMALISATION else node)
                peaks.append(Peak(graph.role, node.get_friendly_name(), is_squared=kind == _NORMALISATION))
    flat = np.array([-1], np.int64)
    largest = ops.concat([ops.reduce_max(ops.abs(ops.reshape(each, flat, False)), [0], True) for each in values], 0)
    largest.output(0).get_tensor().set_names({PEAKS})
    edited = ov.Model([*read.get_results(), ops.result(largest)], read.get_parameters())
    return edited, [port.any_name for port in read.outputs], peaks


def _deviations(normalisation: Any) -> Any:
    source, *axes = normalisation.input_values()
    return ops.subtract(source, ops.reduce_mean(source, axes[0], True)) if axes else source
