"""Composes Whisper's three graphs into the two subgraphs of ONNX Runtime's WhisperBeamSearch."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray
from onnx_ir.passes import common

from stt_families.building.onnx_builder import FLOAT, INT32, GraphBuilder
from stt_families.whisper.building.graph_parts import folded_positions, step_inputs
from stt_families.whisper.runners.decoder_state import cache_names
from stt_families.whisper.settings import FRAMES_PER_POSITION, WhisperSettings

_SMALLEST_SHARED = 1024  # bytes; shapes and scalars stay in their subgraph, where they can be folded


@dataclass(frozen=True)
class Subgraphs:
    parts: Mapping[str, ir.Graph]
    """The encoder, the decoder and the head."""
    settings: WhisperSettings
    opset: int

    def first_step(self) -> ir.Graph:
        """Encodes the audio and takes the whole prompt."""
        g = GraphBuilder("first_step", self.opset)
        settings = self.settings
        features = g.input("encoder_input_ids", FLOAT, "rows", settings.mel_bins, "frames")
        tokens = g.input("decoder_input_ids", INT32, "rows", "tokens")
        positions, key_bias = folded_positions(
            g, settings, g.op("Div", g.op("Shape", features, start=2), FRAMES_PER_POSITION)
        )
        cross = g.inline(self.parts["encoder"], {"features": features, "positions": positions, "key_bias": key_bias})
        rows = g.op("Shape", tokens, end=1)
        empty = g.op("ConstantOfShape", g.op("Concat", rows, [settings.heads, 0, settings.head_size], axis=0))
        past = dict.fromkeys(cache_names("past", settings.decoder_layers), empty)
        new = self._decode(g, tokens, g.op("Shape", empty, start=2, end=3), {**past, **cross, "key_bias": key_bias})
        # The operator insists on this output, and never reads it.
        unused = g.op("ConstantOfShape", g.op("Concat", rows, [1, settings.width], axis=0))
        g.output("encoder_hidden_states", unused, "rows", 1, settings.width)
        for name in cache_names("new", settings.decoder_layers):
            self._present(g, name, "self", new[name], "tokens")
        for name in cache_names("cross", settings.decoder_layers):
            self._present(g, name, "cross", cross[name], "positions")
        return g.graph

    def later_step(self) -> ir.Graph:
        g = GraphBuilder("later_step", self.opset)
        settings = self.settings
        tokens = g.input("input_ids", INT32, "rows", 1)
        caches = {
            name: g.input(_operator_name("past", name, kind), FLOAT, "rows", settings.heads, length, settings.head_size)
            for prefix, kind, length in (("past", "self", "slots"), ("cross", "cross", "positions"))
            for name in cache_names(prefix, settings.decoder_layers)
        }
        _, key_bias = folded_positions(g, settings, g.op("Shape", caches["cross_key_0"], start=2, end=3))
        new = self._decode(
            g, tokens, g.op("Shape", caches["past_key_0"], start=2, end=3), caches | {"key_bias": key_bias}
        )
        for name in cache_names("new", settings.decoder_layers):
            self._present(
                g, name, "self", g.op("Concat", caches[name.replace("new", "past")], new[name], axis=2), "keys"
            )
        return g.graph

    def _decode(
        self, g: GraphBuilder, tokens: ir.Value, held: ir.Value, inputs: dict[str, ir.Value]
    ) -> dict[str, ir.Value]:
        """Adds the logits as an output. `held` is the length of the cache, as [1]."""
        outputs = g.inline(self.parts["decoder"], inputs | step_inputs(g, tokens, held))
        logits = g.inline(
            self.parts["head"], {"hidden": g.op("Reshape", outputs["hidden"], [-1, self.settings.width])}
        )["logits"]
        shaped = g.op("Reshape", logits, g.op("Concat", g.op("Shape", tokens), [-1], axis=0))
        g.output("logits", shaped, "rows", "tokens", self.settings.vocabulary_size)
        return outputs

    def _present(self, g: GraphBuilder, name: str, kind: str, value: ir.Value, length: str) -> None:
        g.output(
            _operator_name("present", name, kind), value, "rows", self.settings.heads, length, self.settings.head_size
        )


def _operator_name(prefix: str, name: str, kind: str) -> str:
    """Our "cross_key_0" is the operator's "past_key_cross_0"."""
    _, part, layer = name.split("_")
    return f"{prefix}_{part}_{kind}_{layer}"


def share_weights(model: ir.Model, first: ir.Graph, later: ir.Graph) -> None:
    """Store each weight once: the tied embedding, and the decoder's, which both subgraphs use."""
    for graph in (first, later):
        _look_up_in_projection(graph)
    _remove_unused(model)
    by_content: dict[object, list[ir.Value]] = {}
    for value in [*first.initializers.values(), *later.initializers.values()]:
        tensor = value.const_value
        if tensor is not None and tensor.nbytes >= _SMALLEST_SHARED:
            by_content.setdefault(
                (tensor.dtype, tuple(tensor.shape), hashlib.sha256(tensor.tobytes()).digest()), []
            ).append(value)
    for kept, *copies in by_content.values():
        # The operator hands every outer value to both subgraphs, so only what both use may move out.
        if any(copy.graph is not kept.graph for copy in copies):
            first.initializers.pop(str(kept.name))
            model.graph.register_initializer(kept)
        for copy in copies:
            copy.replace_all_uses_with(kept)
    _remove_unused(model)


def _remove_unused(model: ir.Model) -> None:
    common.RemoveUnusedNodesPass()(model)
    for graph in model.graph.subgraphs():  # the library's pass drops only the main graph's weights
        for name in [name for name, value in graph.initializers.items() if not value.uses()]:
            del graph.initializers[name]


def _look_up_in_projection(graph: ir.Graph) -> None:
    """Where the embedding is the output projection transposed, read its columns in place of the table's rows."""
    tables = [value for value in graph.initializers.values() if value.shape and len(value.shape) == 2]
    for node in [node for node in graph if node.op_type == "Gather" and node.inputs[0] in tables]:
        table, tokens = node.inputs
        assert table is not None and table.const_value is not None
        projection = _with_values(table.const_value.numpy().T, tables)
        if projection:
            columns = ir.node("Gather", [projection, tokens], {"axis": 1}, name=f"{node.name}/columns")
            turned = ir.node("Transpose", columns.outputs, {"perm": [1, 2, 0]}, name=f"{node.name}/rows")
            columns.outputs[0].name = f"{columns.name}:0"
            turned.outputs[0].name = f"{turned.name}:0"
            graph.insert_before(node, [columns, turned])
            node.outputs[0].replace_all_uses_with(turned.outputs[0])


def _with_values(values: NDArray[np.generic], tables: Iterable[ir.Value]) -> ir.Value | None:
    for table in tables:
        constant = table.const_value
        if constant is not None and tuple(constant.shape) == values.shape and np.array_equal(constant.numpy(), values):
            return table
    return None
