"""Run with transformers 5 on the path: writes a checkpoint's text and encoder output for some samples."""

import sys

import numpy as np
import torch
import transformers

checkpoint, samples_file, output_file = sys.argv[1:]
processor = transformers.AutoProcessor.from_pretrained(checkpoint)
inputs = processor(np.load(samples_file), sampling_rate=16_000)
is_ctc = transformers.AutoConfig.from_pretrained(checkpoint).model_type == "parakeet_ctc"
kind = transformers.ParakeetForCTC if is_ctc else transformers.ParakeetForTDT
model, info = kind.from_pretrained(checkpoint, output_loading_info=True)
assert not any(info.values()), info
with torch.no_grad():
    generated = model.generate(**inputs)
    encoded = model(**inputs).logits if is_ctc else model.get_audio_features(**inputs).pooler_output
positions = -(-int(inputs.attention_mask.sum()) // 8)
(text,) = processor.batch_decode(generated if is_ctc else generated.sequences, skip_special_tokens=True)
np.savez(output_file, text=text, encoded=encoded[0, :positions])
