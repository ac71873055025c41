"""The transducer's two small graphs: one step of the prediction network, and the joint. Each row is a segment."""

from collections.abc import Mapping
from typing import Any

import onnx_ir as ir

from stt_families.building.onnx_builder import FLOAT, INT32
from stt_families.building.onnx_layers import Layers
from stt_families.parakeet.settings import JOINT, PREDICTOR, TransducerSettings


def predictor_graph(opset: int, weights: Mapping[str, Any], settings: TransducerSettings) -> ir.Model:
    """The LSTM is written as its products, since quantisers pass over the LSTM operator."""
    g = Layers(PREDICTOR, opset, weights)
    width = len(weights["decoder.decoder_projector.bias"])
    x = g.op("Gather", g.constant(weights["decoder.embedding.weight"], "embedding"), g.input("tokens", INT32, "rows"))
    state = g.input("state", FLOAT, "rows", settings.state_size)
    new_state = []

    def part(value: ir.Value, index: int) -> ir.Value:
        return g.op("Slice", value, [index * width], [(index + 1) * width], [1])

    def product(value: ir.Value, name: str) -> ir.Value:
        return g.affine(value, name, weights[f"decoder.lstm.weight_{name}"], weights[f"decoder.lstm.bias_{name}"])

    for layer in range(settings.state_size // (2 * width)):
        hidden = part(state, 2 * layer)
        cell = part(state, 2 * layer + 1)
        gates = g.op("Add", product(x, f"ih_l{layer}"), product(hidden, f"hh_l{layer}"))
        entering, kept, shown = (g.op("Sigmoid", part(gates, index)) for index in (0, 1, 3))
        cell = g.op("Add", g.op("Mul", kept, cell), g.op("Mul", entering, g.op("Tanh", part(gates, 2))))
        x = g.op("Mul", shown, g.op("Tanh", cell))
        new_state += [x, cell]
    g.output("predicted", g.linear(x, "decoder.decoder_projector"), "rows", width)
    g.output("new_state", g.op("Concat", *new_state, axis=1), "rows", settings.state_size)
    return g.model()


def joint_graph(opset: int, weights: Mapping[str, Any]) -> ir.Model:
    """Its logits are those of the tokens, and then those of the durations."""
    g = Layers(JOINT, opset, weights)
    outputs, width = weights["joint.head.weight"].shape
    summed = g.op("Add", *(g.input(name, FLOAT, "rows", width) for name in ("encoded", "predicted")))
    g.output("logits", g.linear(g.op("Relu", summed), "joint.head"), "rows", outputs)
    return g.model()
