from typing import Any, Literal

from pydantic import Field

from stt_families.whisper.settings import WhisperSettings
from stt_workflows.plugin import InputError, Model, Pass, PassContext, language_code, suggest

_LONGEST_PROMPT = 4


class InsertBeamSearch(Pass):
    """Joins Whisper's graphs into one that goes from features to tokens, with the search inside.

    The options below are defaults. Each is also an input of the graph, which a caller may give or leave out.
    """

    takes = ("onnx",)
    families = ("whisper",)
    refuses = ("beam_search", "static")
    adds = ("beam_search",)
    libraries = ("onnx-ir", "onnxruntime")

    num_beams: int | None = Field(None, ge=1, le=16)
    """1 is greedy decoding. Default: the checkpoint's, which is most often 1."""
    length_penalty: float = 1.0
    """Above 1 favours longer transcripts among the beams."""
    repetition_penalty: float = Field(1.0, gt=0)
    """Above 1 discourages tokens that were used already."""
    no_repeat_ngram_size: int = Field(0, ge=0)
    """Forbid any run of this many tokens to occur twice; 0 is off. This one is not an input."""
    language: str | None = None
    """A code such as "en". Default: the model detects it."""
    task: Literal["transcribe", "translate"] | None = None
    """translate gives English. Default: the checkpoint's."""
    timestamps: bool = False
    """Put timestamp tokens among the output's tokens."""
    suppress_tokens: tuple[int, ...] | None = None
    """Token ids that are never chosen. Default: the checkpoint's list."""
    use_forced_decoder_ids: bool | None = None
    """Olive's option. Whatever it says, `decoder_input_ids` is an optional input, so a caller's language counts."""
    use_logits_processor: bool | None = None
    """Olive's option. `logits_processor`, which turns timestamps on, is always an optional input."""
    use_vocab_mask: bool | None = None
    """Olive's option. `vocab_mask` is always an optional input."""
    use_prefix_vocab_mask: bool | None = None
    """Olive's option. `prefix_vocab_mask` is always an optional input."""
    fp16: bool = False
    """Olive's option. The precision is that of the graphs that come in."""
    use_gpu: bool = False
    """Olive's option. The graph is the same for every device."""

    def ignored_options(self) -> dict[str, str]:
        return {"fp16": "set float16 in OrtTransformersOptimization."} if self.fp16 else {}

    def run(self, model: Model, context: PassContext) -> Model:
        from stt_workflows.plugin import save_onnx

        settings = self._with_defaults(model.settings)
        graph = save_onnx(self._build(model, settings), context.output, "whisper", one_file=True).changed(role="search")
        return model.changed(graphs=(graph,), settings=settings)

    def _with_defaults(self, settings: WhisperSettings) -> WhisperSettings:
        language = language_code(self.language) if self.language else settings.language
        if language and language not in settings.languages:
            raise InputError(f'the model has no language "{self.language}". {suggest(language, settings.languages)}')
        if self.task == "translate" and not settings.tokens.tasks:
            raise InputError("an English-only model cannot translate. Remove the task.")
        suppressed = settings.suppressed if self.suppress_tokens is None else self.suppress_tokens
        if not all(0 <= token < settings.vocabulary_size for token in suppressed):
            raise InputError(f"suppress_tokens takes ids from 0 to {settings.vocabulary_size - 1}.")
        search = settings.search.changed(
            beams=self.num_beams or settings.search.beams, task=self.task or settings.search.task
        )
        return settings.changed(language=language, suppressed=suppressed, search=search)

    def _defaults(self, settings: WhisperSettings) -> dict[str, Any]:
        """The operator's inputs after the features, in its order."""
        import numpy as np

        from stt_families.whisper.runners.in_graph import vocabulary_mask

        special = settings.tokens
        search = settings.search
        prompt = [special.start]
        allowed = vocabulary_mask(settings, settings.suppressed)
        if special.languages and settings.language is None:
            # The model writes the rest of its own prompt, and is left no choice but the language.
            allowed[[special.tasks[task] for task in special.tasks]] = [task == search.task for task in special.tasks]
            allowed[settings.timestamps] = self.timestamps
            allowed[special.no_timestamps] = not self.timestamps
        else:
            prompt += (
                [special.languages[str(settings.language)], special.tasks[search.task]] if special.languages else []
            )
            prompt += [] if self.timestamps else [special.no_timestamps]
        own_limit = _LONGEST_PROMPT + (search.max_new_tokens or settings.decoder_positions)
        return {
            "max_length": np.array([min(own_limit, settings.decoder_positions)], np.int32),
            "min_length": np.array([0], np.int32),
            "num_beams": np.array([search.beams], np.int32),
            "num_return_sequences": np.array([1], np.int32),
            "length_penalty": np.array([self.length_penalty], np.float32),
            "repetition_penalty": np.array([self.repetition_penalty], np.float32),
            "vocab_mask": allowed,
            "prefix_vocab_mask": vocabulary_mask(settings, settings.suppressed_at_start)[None],
            "attention_mask": None,
            "decoder_input_ids": np.array([prompt], np.int32),
            "logits_processor": np.array([self.timestamps], np.int32),
        }

    def _build(self, model: Model, settings: WhisperSettings) -> Any:
        import onnx_ir as ir

        from stt_families.building.onnx_builder import CONTRIB, FLOAT, INT32, GraphBuilder
        from stt_families.whisper.building.passes.search_graph import Subgraphs, share_weights
        from stt_workflows.plugin import read_onnx

        parts = {graph.role: read_onnx(model, graph).graph for graph in model.manifest.graphs}
        opset = max(part.opset_imports[""] for part in parts.values())
        subgraphs = Subgraphs(parts, settings, opset)
        first = subgraphs.first_step()
        later = subgraphs.later_step()

        g = GraphBuilder("search", opset)
        inputs: list[ir.Value | None] = [g.input("input_features", FLOAT, 1, settings.mel_bins, "frames")]
        inputs += [
            None if default is None else g.optional_input(name, default)
            for name, default in self._defaults(settings).items()
        ]
        g.graph.initializers["decoder_input_ids"].shape = ir.Shape([1, "prompt"])
        special = settings.tokens
        attributes = {
            "model_type": 2,  # Whisper
            "encoder": first,
            "decoder": later,
            "eos_token_id": special.end,
            "pad_token_id": special.end,
            "decoder_start_token_id": special.start,
            "no_timestamps_token_id": special.no_timestamps,
            "beginning_timestamp_token_id": settings.first_timestamp,
            "start_of_lm_token_id": special.no_timestamps - 3,
            "transcribe_token_id": special.tasks.get("transcribe", special.no_timestamps - 4),
            "translate_token_id": special.tasks.get("translate", special.no_timestamps - 5),
            "early_stopping": 1,
            "no_repeat_ngram_size": self.no_repeat_ngram_size,
        }
        (sequences,) = g.node("WhisperBeamSearch", inputs, attributes, CONTRIB).outputs
        g.output("sequences", sequences, 1, "sequences", "max_length", dtype=INT32)
        for subgraph in (first, later):
            g.graph.opset_imports.update(subgraph.opset_imports)
        built = g.model()
        share_weights(built, first, later)
        return built
