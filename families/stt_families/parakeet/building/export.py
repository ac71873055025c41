"""Writes a checkpoint's graphs, straight from its safetensors."""

import gc

import numpy as np

from stt_families.parakeet.building.checkpoint import encoder_config
from stt_families.parakeet.building.conformer_graph import ConformerGraph
from stt_families.parakeet.building.library import checked_weights, feature_extractor
from stt_families.parakeet.building.transducer_graphs import joint_graph, predictor_graph
from stt_families.parakeet.settings import CONFORMER, JOINT, MEL_FILTERS_FILE, PREDICTOR, ParakeetSettings
from stt_workflows.plugin import Model, PassContext, save_onnx


def export(model: Model[ParakeetSettings], context: PassContext, opset: int) -> Model:
    settings = model.settings
    weights = checked_weights(model)
    mel_filters = feature_extractor(model).mel_filters.numpy().T  # [FFT bins, mel bins]
    np.save(context.asset(MEL_FILTERS_FILE), np.ascontiguousarray(mel_filters))
    made = {CONFORMER: ConformerGraph(opset, weights, encoder_config(model.folder)).build(settings)}
    if settings.transducer:
        made |= {PREDICTOR: predictor_graph(opset, weights, settings.transducer), JOINT: joint_graph(opset, weights)}
    graphs = tuple(save_onnx(made.pop(role), context.output, role) for role in list(made))
    gc.collect()  # a graph has cycles, and would hold its weights while the export is checked
    return model.changed(graphs=graphs)
