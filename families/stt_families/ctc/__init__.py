"""Models that label every frame, trained with CTC: wav2vec2, HuBERT, WavLM, and graphs like them."""
