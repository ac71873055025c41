from typing import TYPE_CHECKING

from pydantic import Field

from stt_workflows.plugin import Family, InputError, Model, Pass, PassContext

if TYPE_CHECKING:
    from stt_passes.pruning.encoder_pruner import EncoderPruner
    from stt_workflows.plugin import Dataset, Recogniser


class OnnxPruning(Pass):
    """Removes neurons from the encoder's feed-forward networks, and refits the rest on your recordings.

    It needs no transcripts and trains nothing. The result is smaller, takes less work, and knows only the
    languages of those recordings. [Pruning](pruning.md) shows what it costs in accuracy.
    """

    takes = ("onnx",)
    families = ("parakeet", "whisper")
    refuses = ("static", "quantized", "beam_search", "fused")
    libraries = ("torch", "onnx-ir", "onnxruntime", "scipy", "av")

    data_config: str
    """The data config with real speech like that which the model will hear."""
    strength: float = Field(0.45, gt=0, le=0.9)
    """The share of those neurons to remove. Sensitive layers lose fewer than others."""
    min_minutes: float = Field(10, gt=0)
    """A language with less speech than this is left out. With no language left, the pass refuses."""
    max_positions: int = Field(48_000, ge=1)
    """The most of the encoder's positions to fit on, which sets the time and the memory. The default is 64 minutes of
    speech for Parakeet, and about 12 for Whisper."""

    def check_data(self, data: "Dataset") -> None:
        from stt_passes.pruning.calibration_speech import refuse_unfit

        refuse_unfit(data, self.min_minutes)

    def run(self, model: Model, context: PassContext) -> Model:
        from stt_passes.pruning.encoder_pruner import EncoderPruner
        from stt_workflows.plugin import read_onnx, return_freed_memory, save_onnx

        (encoder,) = model.graphs(str(model.family.audio_role))
        onnx_model = read_onnx(model, encoder)
        pruner = EncoderPruner(onnx_model.graph, context.threads)
        languages = self._give_speech(pruner, context.load(model).as_recogniser(), context)
        return_freed_memory()
        pruner.prune(self.strength)
        context.notes["neurons_kept"] = " ".join(str(network.neurons) for network in pruner.networks)

        graphs = []
        for graph in model.manifest.graphs:
            own = onnx_model if graph == encoder else read_onnx(model, graph)
            graphs.append(save_onnx(own, context.output, graph.role, like=graph))
        settings = Family.of(model).limited_to_languages(model, languages)
        return model.changed(graphs=tuple(graphs), settings=settings)

    def _give_speech(self, pruner: "EncoderPruner", recogniser: "Recogniser", context: PassContext) -> list[str]:
        """Returns its languages."""
        from stt_passes.pruning.calibration_speech import CalibrationSpeech, languages_with_enough
        from stt_passes.pruning.languages import with_languages

        assert context.data is not None
        self.check_data(context.data)  # a search may have chosen another than the one that was checked
        context.data.check_languages(recogniser.model)
        recordings = with_languages(context.data, recogniser, context.warnings)
        speech = CalibrationSpeech.read(recogniser, recordings, self.min_minutes)
        languages = languages_with_enough(speech, self.min_minutes)
        for language in sorted(set(speech.chunks_by_language) - set(languages)):
            context.warnings.append(
                f'The package will not know "{language}", of which there are only {speech.minutes(language):.1f} '
                f"minutes. Give {self.min_minutes:g} or more."
            )
        speech = speech.only(languages)
        pruner.take(speech.feeds(recogniser), self.max_positions)
        used = {language: min(speech.minutes(language), speech.minutes_fed[language]) for language in languages}
        for language, minutes in used.items():
            if minutes < self.min_minutes / 2:
                raise InputError(
                    f'max_positions leaves room for only {minutes:.1f} minutes of "{language}", and it needs '
                    f"{self.min_minutes / 2:g}. Raise it, or give fewer languages. For Whisper, put FoldPadding first."
                )
        context.notes["calibrated_on"] = ", ".join(f"{minutes:.0f} min of {each}" for each, minutes in used.items())
        context.notes["positions"] = pruner.positions
        return languages
