import contextlib
import logging
import sys
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from stt_workflows.plugin import Graph, Model, Pass, PassContext


class OpenVINOQuantization(Pass):
    """Quantises to INT8 with NNCF: weights everywhere, and calibrated activations in the encoder.

    The decoder's activations stay in floating point, since quantising them ruins transcripts. Weights are
    symmetric, which is what an NPU runs best.
    """

    takes = ("openvino",)
    refuses = ("static", "quantized")
    adds = ("quantized",)
    libraries = ("openvino", "nncf", "av")

    data_config: str | None = None
    """The data config to calibrate on. Its recordings need no references."""
    activations: bool = True
    """Calibrate the encoder's activations, as an NPU needs. Without it only weights change, and no data is needed."""
    weight_bits: Literal[8, 4] = 8
    """For the graphs whose activations stay in floating point. Embeddings always keep 8."""
    subset_size: int = Field(64, ge=1)
    """The most segments to calibrate on."""
    smooth_quant_alpha: float = Field(0.35, ge=0, le=1)
    """How much of the activations' outliers is moved into the weights."""
    float_share: float = Field(0.1, ge=0, le=1)
    """The share of the encoder's weights that may stay in floating point, spent on the layers that suffer most."""
    preset: Literal["MIXED", "PERFORMANCE"] = "MIXED"
    """MIXED gives activations an asymmetric range, PERFORMANCE a symmetric one."""
    model_type: Literal["TRANSFORMER"] = "TRANSFORMER"
    """Olive's option; this is the only kind."""
    ignored_scope: tuple[str, ...] = ()
    """Regular expressions for the names of encoder nodes to leave in floating point."""

    @model_validator(mode="after")
    def _needs_data(self) -> Self:
        if self.activations and not self.data_config:
            raise ValueError("calibration needs data. Set data_config, or set activations to false.")
        return self

    def data_name(self) -> str | None:
        return self.data_config if self.activations else None

    def run(self, model: Model, context: PassContext) -> Model:
        import nncf

        from stt_passes.calibration import calibration_feeds
        from stt_workflows.plugin import read_openvino, save_openvino

        nncf.set_log_level(logging.ERROR)
        feeds = calibration_feeds(model, context, self.subset_size) if self.activations else []
        role = model.family.audio_role if feeds else None

        def quantised(graph: Graph) -> Any:
            source = read_openvino(model, graph)
            return self.calibrate(source, feeds, model, context) if graph.role == role else self._compress(source)

        with contextlib.redirect_stdout(sys.stderr):  # NNCF draws its progress on standard output
            graphs = save_openvino(((graph, quantised(graph)) for graph in model.manifest.graphs), context.output)
        return model.changed(graphs=graphs)

    def calibrate(self, source: Any, feeds: list[Any], model: Model, context: PassContext) -> Any:
        import nncf

        from stt_passes.openvino.sensitivity import restore_sensitive_layers

        quantised = nncf.quantize(source.clone(), nncf.Dataset(feeds), **self.nncf_options(source, len(feeds)))
        if self.float_share:
            context.notes["left_in_float"] = restore_sensitive_layers(quantised, source, feeds, self.float_share)
        return quantised

    def nncf_options(self, source: Any, sample_count: int) -> dict[str, Any]:
        import nncf

        # Attention's own products stay in floating point, where OpenVINO fuses them with the softmax.
        attention = [
            port.get_node().get_friendly_name()
            for node in source.get_ops()
            if node.get_type_name() == "Softmax"
            for port in [*node.input_value(0).get_node().input_values(), *node.output(0).get_target_inputs()]
            if port.get_node().get_type_name() == "MatMul"
        ]
        return {
            "subset_size": sample_count,
            "model_type": nncf.ModelType.TRANSFORMER,
            "preset": nncf.QuantizationPreset[self.preset],
            "ignored_scope": nncf.IgnoredScope(names=attention, patterns=list(self.ignored_scope)),
            "advanced_parameters": nncf.AdvancedQuantizationParameters(
                overflow_fix=nncf.OverflowFix.DISABLE,  # the runtime guards against it, on the CPUs that need that
                smooth_quant_alphas=nncf.AdvancedSmoothQuantParameters(matmul=self.smooth_quant_alpha),
            ),
        }

    def _compress(self, source: Any) -> Any:
        import nncf

        if self.weight_bits == 8:
            return nncf.compress_weights(source, mode=nncf.CompressWeightsMode.INT8_SYM)
        return nncf.compress_weights(
            source,
            mode=nncf.CompressWeightsMode.INT4_SYM,
            group_size=64,
            backup_mode=nncf.BackupMode.INT8_SYM,
            advanced_parameters=nncf.AdvancedCompressionParameters(
                group_size_fallback_mode=nncf.GroupSizeFallbackMode.IGNORE
            ),
        )
