from typing import Any, Literal

from pydantic import Field

from stt_passes.openvino.quantization import OpenVINOQuantization
from stt_workflows.plugin import Model, PassContext, find_backend

_DEFAULT_DISAGREEMENT = 0.02


class OpenVINOQuantizationWithAccuracy(OpenVINOQuantization):
    """As OpenVINOQuantization, but NNCF returns encoder layers to floating point until the WER is close enough.

    It is steered by the WER on the data config or, without references, by the disagreement with the model that comes
    in. Evaluate on other recordings.
    """

    activations: Literal[True] = True
    """This pass always quantises the encoder's activations."""
    float_share: float = Field(0, ge=0, le=0)
    """Not used here: the WER decides which layers stay in floating point."""
    max_drop: float = Field(0.005, ge=0)
    """How far the WER may rise, as a fraction: 0.005 is half a point."""
    max_disagreement: float | None = Field(None, ge=0, exclude_if=lambda value: value is None)
    """Steer by the share of words that may differ, in place of `max_drop`. Default without references: 0.02."""
    drop_type: Literal["ABSOLUTE"] = "ABSOLUTE"
    """Olive's option; this is the only kind."""

    def environment(self) -> bool:
        """NNCF runs its trials without the runtime's guard against overflow, so some CPUs need 7-bit weights."""
        return find_backend("openvino").int8_sums_saturate()

    def calibrate(self, source: Any, feeds: list[Any], model: Model, context: PassContext) -> Any:
        import nncf

        from stt_passes.openvino.wer_validator import WerValidator

        assert context.data is not None
        recordings = context.data.recordings[: self.subset_size]
        limit = self.max_disagreement
        if limit is None and any(recording.reference is None for recording in recordings):
            limit = _DEFAULT_DISAGREEMENT
            context.warnings.append(
                f"Without references, it lets {limit:.0%} of words differ, and max_drop has no effect."
            )
        validator = WerValidator(model, recordings, context, by_disagreement=limit is not None)
        options = self.nncf_options(source, len(feeds))
        advanced = options.pop("advanced_parameters")
        if self.environment():
            advanced.overflow_fix = nncf.OverflowFix.ENABLE
        quantised = nncf.quantize_with_accuracy_control(
            source,
            nncf.Dataset(feeds),
            nncf.Dataset(range(len(validator.recordings)), validator.feeds),
            validator.validate,
            max_drop=self.max_drop if limit is None else limit,
            advanced_quantization_parameters=advanced,
            advanced_accuracy_restorer_parameters=nncf.AdvancedAccuracyRestorerParameters(
                num_ranking_workers=1, ranking_subset_size=8
            ),
            **options,
        )
        context.notes["wer_of_each_trial" if limit is None else "disagreement_of_each_trial"] = validator.rates
        context.notes["quantised_activations"] = sum(
            node.get_type_name() == "FakeQuantize" for node in quantised.get_ops()
        )
        return quantised
