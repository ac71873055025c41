"""A CTC model as transformers' own users run it: its pipeline, which takes long audio in overlapping windows."""

import transformers

from stt_families.building.checkpoints import load_checkpoint, run_on_cpu
from stt_families.building.feature_config import feature_config
from stt_families.ctc.building.checkpoint import gives_phonemes
from stt_workflows.plugin import RATE, Model, Placement, Request, Samples

_WINDOW_S = 30
_SHORTEST = RATE // 10  # the convolutions fail on much less


class SourceCtc:
    def __init__(self, model: Model, placement: Placement) -> None:
        run_on_cpu(placement)
        transformers.logging.set_verbosity_error()
        extractor = transformers.Wav2Vec2FeatureExtractor.from_dict(feature_config(model.folder))
        extractor._processor_class = None  # or the pipeline would look for a language model
        if gives_phonemes(model.folder):  # only encoding needs the program that spells words as phonemes
            tokenizer = transformers.Wav2Vec2PhonemeCTCTokenizer.from_pretrained(model.folder, do_phonemize=False)
        else:
            tokenizer = transformers.Wav2Vec2CTCTokenizer.from_pretrained(model.folder)
        self._pipeline = transformers.AutomaticSpeechRecognitionPipeline(
            load_checkpoint(transformers.AutoModelForCTC, model.folder),
            feature_extractor=extractor,
            tokenizer=tokenizer,
            device="cpu",
        )

    def __call__(self, samples: Samples, request: Request) -> tuple[str, str | None]:
        if len(samples) < _SHORTEST:
            return "", request.language
        found = self._pipeline(samples, chunk_length_s=_WINDOW_S if len(samples) > _WINDOW_S * RATE else 0)
        return str(found["text"]).strip(), request.language
