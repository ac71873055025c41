"""transformers and faster-whisper as functions from samples to text: greedy, with the language given."""

from pathlib import Path

from stt_workflows.audio.samples import RATE


def transformers_whisper(model, threads, work_dir):
    import torch
    import transformers

    torch.set_num_threads(threads)
    transformers.logging.set_verbosity_error()
    whisper = transformers.WhisperForConditionalGeneration.from_pretrained(model)
    processor = transformers.WhisperProcessor.from_pretrained(model)

    def transcribe(samples, language):
        is_long = len(samples) > 30 * RATE
        padding = {"truncation": False, "padding": "longest" if is_long else "max_length"}
        inputs = processor(samples, sampling_rate=RATE, return_tensors="pt", return_attention_mask=True, **padding)
        with torch.inference_mode():
            (tokens,) = whisper.generate(**inputs, language=language, task="transcribe", return_timestamps=is_long)
        return processor.decode(tokens, skip_special_tokens=True)

    return transcribe


def faster_whisper(model, threads, work_dir, batched=False):
    from ctranslate2.converters import TransformersConverter
    from faster_whisper import BatchedInferencePipeline, WhisperModel

    folder = Path(work_dir, f"{Path(model).name}-ctranslate2")
    if not folder.exists():
        TransformersConverter(model, copy_files=["tokenizer.json"]).convert(str(folder), quantization="int8")
    whisper = WhisperModel(str(folder), device="cpu", compute_type="int8", cpu_threads=threads)
    run = BatchedInferencePipeline(whisper).transcribe if batched else whisper.transcribe

    def transcribe(samples, language):
        plain = {"beam_size": 1, "temperature": 0.0, "condition_on_previous_text": False}
        segments, _ = run(samples, language=language, without_timestamps=batched or len(samples) <= 30 * RATE, **plain)
        return "".join(segment.text for segment in segments)

    return transcribe


RUNTIMES = {
    "transformers": transformers_whisper,
    "faster-whisper": faster_whisper,
    "faster-whisper-batched": lambda *arguments: faster_whisper(*arguments, batched=True),
}
