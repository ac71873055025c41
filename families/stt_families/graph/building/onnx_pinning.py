"""Pins any ONNX graph as it stands. How its outputs follow the batch and the length is found by running it."""

import numpy as np
from numpy.typing import NDArray

from stt_families.graph.building.lengths import Shapes, length_rules
from stt_families.graph.building.plan import Plan
from stt_families.graph.settings import GraphSettings, OutputAxes
from stt_workflows.plugin import Feeds, Model, PassContext, PinGraphs, Sizes, random_feeds


def pin(model: Model[GraphSettings], sizes: Sizes, context: PassContext, pin_graphs: PinGraphs) -> Model:
    plan = Plan(model, sizes)
    pinned = pin_graphs(list(plan.graphs()))
    session = context.backend(model).session(plan.graph)

    def original(_: dict[str, int], feeds: Feeds) -> list[NDArray[np.generic]] | None:
        try:
            return list(session.fetch(feeds).values())
        except Exception:  # ONNX Runtime's have no common base
            return None

    def shapes(sizes: dict[str, int]) -> Shapes:
        outputs = original(sizes, random_feeds(plan.graph, sizes)) or []
        return {name: list(each.shape) for name, each in zip(session.output_names, outputs, strict=False)}

    rules = {}
    if plan.length:
        rules = length_rules(lambda size: shapes(plan.at_length(size)), plan.largest[plan.length])
    one = shapes(plan.with_base_rows(plan.smallest))
    two = shapes(plan.smallest | {plan.batch: 2 * plan.base_rows}) if plan.batch else {}
    outputs = {}
    for name, shape in one.items():
        grown = (
            axis for axis, (size, other) in enumerate(zip(shape, two.get(name, shape), strict=True)) if size != other
        )
        outputs[name] = OutputAxes(batch=next(grown, None), length=rules.get(name))
    settings = GraphSettings(batch_dimension=plan.batch, length_dimension=plan.length, outputs=outputs)
    named = tuple(graph.changed(inputs=plan.graph.inputs) for graph in pinned.manifest.graphs)  # it pads by name
    pinned = pinned.changed(graphs=named, settings=settings)
    return plan.with_padding_rule(pinned, context, original)
