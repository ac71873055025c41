"""Speaker encoders trained with the GE2E loss: an LSTM over mel spectra. Resemblyzer's is one."""
