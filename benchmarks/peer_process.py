"""Another runtime, in a Python that has it: sherpa-onnx or, for Parakeet, transformers or onnx-asr.

It takes pickled lists of samples on standard input, and answers each with its text, milliseconds and peak MiB.
"""

import os
import pickle
import resource
import sys
import time
import warnings
from pathlib import Path

import numpy as np

RATE = 16_000


def transformers(model, threads):
    import torch
    import transformers

    torch.set_num_threads(threads)
    warnings.filterwarnings("ignore", "Using the model-agnostic default")
    processor = transformers.AutoProcessor.from_pretrained(model)
    is_ctc = transformers.AutoConfig.from_pretrained(model).model_type == "parakeet_ctc"
    parakeet = (transformers.ParakeetForCTC if is_ctc else transformers.ParakeetForTDT).from_pretrained(
        model, dtype=torch.float32
    )

    @torch.inference_mode()
    def transcribe(samples):
        output = parakeet.generate(**processor(samples, sampling_rate=RATE))
        return processor.batch_decode(output if is_ctc else output.sequences, skip_special_tokens=True)[0]

    return transcribe


def onnx_asr(folder, threads, quantization=None):
    import onnx_asr
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.force_spinning_stop", "1")  # or its sessions fight for the cores
    settings = {"quantization": quantization, "sess_options": options, "providers": ["CPUExecutionProvider"]}
    return onnx_asr.load_model("nemo-conformer-tdt", folder, **settings).recognize


def sherpa(folder, threads):
    from sherpa_onnx import OfflineRecognizer

    files = {path.stem: str(path) for path in Path(folder).iterdir()}
    if "joiner" in files:
        recogniser = OfflineRecognizer.from_transducer(**files, num_threads=threads, model_type="nemo_transducer")
    else:
        recogniser = OfflineRecognizer.from_whisper(**files, num_threads=threads, language="en")

    def transcribe(samples):
        stream = recogniser.create_stream()
        stream.accept_waveform(RATE, samples)
        recogniser.decode_stream(stream)
        return stream.result.text

    return transcribe


RUNTIMES = {
    "sherpa-onnx": sherpa,
    "sherpa-onnx-int8-head": sherpa,
    "transformers": transformers,
    "onnx-asr-fp32": onnx_asr,
    "onnx-asr-int8": lambda *arguments: onnx_asr(*arguments, "int8"),
}


def main(name, model, threads):
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    transcribe, is_warm = RUNTIMES[name](model, int(threads)), False
    while sys.stdin.buffer.peek(1):
        pieces = [np.frombuffer(each, np.float32).copy() for each in pickle.load(sys.stdin.buffer)]
        if not is_warm:
            transcribe(pieces[0])
            is_warm = True
        started = time.perf_counter()
        text = " ".join(map(transcribe, pieces))
        ms = 1000 * (time.perf_counter() - started)
        pickle.dump((text, ms, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024), replies)
        replies.flush()


if __name__ == "__main__":
    main(*sys.argv[1:])
